"""The page's addresses."""

from functools import partial

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.utils import secure_filename

from cracktone_edge import report
from cracktone_edge.errors import CracktoneError
from cracktone_edge.records.export import csv_chunks
from cracktone_edge.web.access import Access
from cracktone_edge.web.actions import NAMES, Actions
from cracktone_edge.web.model_upload import MAX_UPLOAD_BYTES, model_folder
from cracktone_edge.web.views import Json
from cracktone_edge.web.worker import Worker

MAX_ACTION_BYTES = 16 * 2**10
_MAX_UPLOAD_FILES = 16


def create_app(worker: Worker, access: Access) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_ACTION_BYTES, MAX_FORM_PARTS=_MAX_UPLOAD_FILES)
    access.guard(app)
    actions, station, records = Actions(worker), worker.station, worker.station.records

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> Json:
        return worker.state(request.args)

    @app.post(f"/api/<any({', '.join(NAMES)}):name>")
    def act(name: str) -> Json:
        try:
            values = request.get_json()
        except RecursionError:
            values = None
        if not isinstance(values, dict):
            abort(400, "An action takes one flat JSON object.")
        return {"message": worker.do(partial(actions.perform, name, values))}

    @app.post("/api/install_model")
    def install_model() -> Json:
        request.max_content_length = MAX_UPLOAD_BYTES
        with model_folder(request.files.getlist("files")) as folder:
            return {"message": worker.do(lambda: f"{station.install_model(folder).name} is installed, and in use.")}

    def download(job_id: str, suffix: str) -> dict[str, str]:
        job = records.job(job_id)
        name = secure_filename(f"cracktone-{job.asset[:60]}-{job.started_at[:10]}-{job.id[:4]}{suffix}")
        return {"Content-Disposition": f'attachment; filename="{name}"'}

    @app.get("/jobs/<job_id>/report.html")
    def job_report(job_id: str) -> Response:
        policy = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"}
        return Response(report.render(records, job_id), headers=download(job_id, ".html") | policy)

    @app.get("/jobs/<job_id>/readings.csv")
    def job_readings(job_id: str) -> Response:
        return Response(csv_chunks(records, job_id), mimetype="text/csv", headers=download(job_id, ".csv"))

    @app.errorhandler(CracktoneError)
    def refused(error: CracktoneError) -> tuple[Json, int]:
        return {"error": str(error)}, 400

    @app.errorhandler(OSError)
    def failed(error: OSError) -> tuple[Json, int]:
        return {"error": f"the unit cannot store that: {error.strerror or error}"}, 507

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: RequestEntityTooLarge) -> tuple[Json, int]:
        limits = f"{MAX_UPLOAD_BYTES >> 20} MB in {_MAX_UPLOAD_FILES} files for a model"
        return {"error": f"that is over the limit: {limits}, and {MAX_ACTION_BYTES >> 10} kB for anything else"}, 413

    @app.errorhandler(HTTPException)
    def other(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    return app
