"""A quadrature encoder, counted by a PIO state machine whatever the processor is doing."""

import rp2
from machine import Pin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rp2.asm_pio import invert, jmp, label, mov, osr, pin, wait, x, x_dec

# A PIO block holds 32 instructions. The AE capture has 19 in the first, so these 16 go in the second.
_FIRST_STATE_MACHINE = 4
_COUNT_BITS = 30  # A larger integer would be allocated on the heap.
_IN_OSR = 0x40E0 | _COUNT_BITS


def _count_edges() -> None:
    """Each edge of A counts, up or down by the level of B. A bounce is an edge each way, so it cancels.

    A and B may be any two pins. PIO can only count down, so X is inverted to count up; OSR always holds a whole count.
    """
    label("low")
    mov(osr, x)
    wait(1, pin, 0)
    jmp(pin, "rose_backwards")
    mov(x, invert(x))
    jmp(x_dec, "rose_forwards")
    label("rose_forwards")
    mov(x, invert(x))
    jmp("high")
    label("rose_backwards")
    jmp(x_dec, "high")
    label("high")
    mov(osr, x)
    wait(0, pin, 0)
    jmp(pin, "fell_forwards")
    jmp(x_dec, "low")
    jmp("low")
    label("fell_forwards")
    mov(x, invert(x))
    jmp(x_dec, "counted")
    label("counted")
    mov(x, invert(x))


# Assembled once, so that both wheels share one copy in the instruction memory.
_PROGRAM = rp2.asm_pio(autopush=True, push_thresh=_COUNT_BITS)(_count_edges)


class PioEncoder:
    def __init__(self, axis: int, a_gpio: int, b_gpio: int) -> None:
        a, b = Pin(a_gpio, Pin.IN, Pin.PULL_UP), Pin(b_gpio, Pin.IN, Pin.PULL_UP)
        self._machine = rp2.StateMachine(_FIRST_STATE_MACHINE + axis)
        self._machine.init(_PROGRAM, in_base=a, jmp_pin=b)
        self._machine.active(1)

    def count(self) -> int:
        self._machine.exec(_IN_OSR)
        return self._machine.get()
