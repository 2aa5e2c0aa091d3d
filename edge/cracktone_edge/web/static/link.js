// Talking to the unit. The page asks for each new state, so old verdicts cannot queue up on a slow link.

const HEADERS = { "X-Cracktone": "page" };
const STALE_MS = 1000;
const PATIENT_MS = 5000;
const RETRY_MS = 300;

async function request(path, options) {
  const response = await fetch(`/api/${path}`, options);
  if (response.status === 401) location.reload();
  const reply = await response.json().catch(() => ({ error: `The unit refused that (${response.statusText}).` }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

export async function send(action, values = {}) {
  const upload = values instanceof FormData;
  const headers = upload ? HEADERS : { ...HEADERS, "Content-Type": "application/json" };
  try {
    return await request(action, { method: "POST", headers, body: upload ? values : JSON.stringify(values) });
  } catch (error) {
    throw error instanceof TypeError ? new Error("The unit does not answer. Check the Wi-Fi, then try again.") : error;
  }
}

export function localDate() {
  const offset = -new Date().getTimezoneOffset();
  const local = new Date(Date.now() + offset * 60000).toISOString().slice(0, 19);
  const pad = (number) => String(Math.floor(number)).padStart(2, "0");
  return `${local}${offset < 0 ? "-" : "+"}${pad(Math.abs(offset) / 60)}:${pad(Math.abs(offset) % 60)}`;
}

// Calls onState for each state, and onStale as soon as the last one is too old to be trusted. Waits while away() is true.
export async function follow(onState, onStale, away) {
  let seen = {};
  let watchdog = setTimeout(onStale, PATIENT_MS);
  let wake;
  document.addEventListener("visibilitychange", () => (away() ? onStale() : wake?.()));
  for (;;) {
    if (away()) await new Promise((resolve) => (wake = resolve));
    const askedAt = performance.now();
    let state;
    try {
      const query = new URLSearchParams(seen);
      state = await request(`state?${query}`, { headers: HEADERS, signal: AbortSignal.timeout(PATIENT_MS) });
    } catch {
      onStale();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    seen = state.seen;
    onState(state, performance.now() - askedAt < STALE_MS && !away());
    clearTimeout(watchdog);
    watchdog = setTimeout(onStale, STALE_MS);
  }
}
