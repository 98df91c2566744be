"""Background jobs."""

from functools import partial

from fastapi import APIRouter, Request, Response

from logitd.service.http.openapi import refusals, reply
from logitd.service.http.routes.responses import html, json, svg
from logitd.service.http.runtime import in_worker, runtime_of
from logitd.service.messages.replies import Job
from logitd.service.refusals import refusal
from logitd.service.report.names import JobPlot
from logitd.service.workers import tasks

router = APIRouter(tags=["Jobs"], responses=refusals())


@router.get("/jobs/{job_id}", responses={200: reply("The job", Job)})
async def get_job(request: Request, job_id: str) -> Response:
    return json(await runtime_of(request).jobs.reply(job_id))


@router.delete("/jobs/{job_id}", responses={200: reply("The job, unchanged if it had ended", Job)})
async def cancel_job(request: Request, job_id: str) -> Response:
    return json(await runtime_of(request).jobs.cancel(job_id))


@router.get(
    "/jobs/{job_id}/report",
    response_class=Response,
    responses={200: reply("The report of a /cv or an evaluation", None, "text/html")},
)
async def job_report(request: Request, job_id: str) -> Response:
    return html(await _drawn(request, job_id, None))


@router.get(
    "/jobs/{job_id}/plots/{plot}.svg",
    response_class=Response,
    responses={200: reply("One of that report's plots", None, "image/svg+xml")},
)
async def job_plot(request: Request, job_id: str, plot: JobPlot) -> Response:
    return svg(await _drawn(request, job_id, plot))


async def _drawn(request: Request, job_id: str, plot: str | None) -> bytes:
    runtime = runtime_of(request)
    status, _, result, ended = await runtime.jobs.read(job_id)
    if status != "done" or result is None:
        raise refusal(404, "not_found", "only a job that is done has a report", "job_id")
    task = partial(tasks.job_report, result=result, ended=ended, plot=plot)
    return await in_worker(request, task)
