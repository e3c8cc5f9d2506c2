"""The page of reports, and its CSV."""

from typing import cast

from starlette.responses import Response

from crocodile.client.enqueuing import read_option
from crocodile.client.reports import Grouping, Report, format_share
from crocodile.model.settings import one_of
from crocodile.web import charts
from crocodile.web.api import read_report
from crocodile.web.calls import Call, route
from crocodile.web.rendering import duration, render
from crocodile.web.timeline import OUTCOMES


def reports_page(call: Call) -> Response:
    report = read_report(call)
    counts = {start: {kind: getattr(each, kind) for kind in OUTCOMES} for start, each in report.periods.items()}
    rates = {
        start: {"attempts": each.attempt_error_rate, "runs": each.error_rate} for start, each in report.periods.items()
    }
    return render(
        call,
        "reports.html",
        report=report,
        job_names=sorted(call.client.catalog.names()),
        throughput=charts.stacked(counts, report.step),
        error_rate=charts.lines(rates, report.step, format_share),
        run_time=_spread_chart(report, "run_time"),
        wait_time=_spread_chart(report, "wait_time"),
    )


def _spread_chart(report: Report, what: str) -> charts.Chart:
    values = {
        start: {measure: getattr(getattr(each, what), measure) for measure in ("p95", "mean", "p50")}
        for start, each in report.periods.items()
    }
    return charts.lines(values, report.step, duration)


def reports_csv(call: Call) -> Response:
    by = cast(Grouping, read_option("by", call.query.get("by", "job"), one_of("job", "time")))
    download = {"Content-Disposition": f'attachment; filename="crocodile-by-{by}.csv"'}
    return Response(read_report(call).to_csv(by), headers=download, media_type="text/csv")


ROUTES = [
    route("GET", "/reports", reports_page, live=True),
    route("GET", "/reports.csv", reports_csv),
]
