"""The form that makes a stored schedule, or overrides a file job's, and its translation to and from settings."""

import re
from datetime import datetime, time
from itertools import islice
from typing import Any

from msgspec import DecodeError, Struct, json
from starlette.responses import Response

from crocodile.client.enqueuing import read_option
from crocodile.errors import CrocodileError, SettingError
from crocodile.model.definition import Definition, Edit
from crocodile.model.durations import format_duration, parse_duration
from crocodile.model.schedule import Schedule
from crocodile.model.settings import READERS, job_name, whole_number, words
from crocodile.model.times import parse_time
from crocodile.web.api import save_schedule
from crocodile.web.calls import Call, as_json, route
from crocodile.web.rendering import render

_WHEN = ("interval", "cron", "start_at", "one_run_only")
_OPTIONAL = ("timezone", "priority", "retries", "timeout", "jitter", "catch_up", "overlap")
"""Left empty, each stays as the class has it."""
_WEEKLY = re.compile(r"([0-9]+) ([0-9]+) \* \* ([0-6](?:,[0-6])*)")
_MONTHLY = re.compile(r"([0-9]+) ([0-9]+) ([0-9]+) \* \*")


class Form(Struct, forbid_unknown_fields=True):
    """Every field as it was typed."""

    name: str = ""
    base: str = ""
    """Empty for an override."""
    is_new: str = ""
    args: str = "{}"
    kind: str = "daily"
    moment: str = ""
    time: str = "09:00"
    weekdays: list[str] = []
    day: str = "1"
    interval: str = "15m"
    cron: str = ""
    start_at: str = ""
    after: str = ""
    timezone: str = ""
    priority: str = ""
    retries: str = ""
    timeout: str = ""
    jitter: str = ""
    catch_up: str = ""
    overlap: str = ""


def _when(form: Form) -> dict[str, Any]:
    start = {"start_at": form.start_at.strip() or None}
    match form.kind:
        case "none":
            return {}
        case "interval":
            return {"interval": form.interval, **start}
        case "cron":
            return {"cron": form.cron, **start}
        case "once":
            if not isinstance(read_option("The date and time", form.moment, parse_time), datetime):
                raise SettingError("A schedule that runs once needs a date as well as a time.")
            return {"start_at": form.moment}
    clock = read_option("The time", form.time, parse_time)
    if not isinstance(clock, time):
        raise SettingError('Give just a time of day, such as "09:00".')
    match form.kind:
        case "daily":
            return {"start_at": form.time}
        case "weekly" if form.weekdays:
            days = sorted({read_option("A weekday", day, whole_number(0, 6)) for day in form.weekdays})
            return {"cron": f"{clock.minute} {clock.hour} * * {','.join(map(str, days))}"}
        case "weekly":
            raise SettingError("Choose at least one day of the week.")
        case "monthly":
            return {"cron": f"{clock.minute} {clock.hour} {read_option('The day', form.day, whole_number(1, 31))} * *"}
    raise SettingError(f"There is no kind of schedule called {form.kind!r}.")


def to_edit(form: Form, current: Definition | None) -> Edit:
    settings: dict[str, Any] = {hook: text for hook in _OPTIONAL if (text := getattr(form, hook).strip())}
    if form.kind != "file":
        if not form.base:
            settings |= dict.fromkeys(_WHEN)  # None takes the file's own timing away.
        settings |= _when(form)
    inherited = current.blueprint.settings.get("after", ()) if current and not form.base else ()
    if (after := READERS["after"](form.after)) != READERS["after"](inherited):
        settings["after"] = list(after) or None
    try:
        args = json.encode(json.decode(form.args.strip() or "{}", type=dict[str, Any])).decode()
    except (DecodeError, RecursionError) as error:
        raise SettingError(f'The arguments must be a JSON object, such as {{"to": "ann"}}: {error}.') from None
    return Edit(settings, job_name(form.base) or None, args)


def from_definition(job: Definition) -> Form:
    edit = job.edit or Edit()
    after = (edit.settings if edit.base else job.blueprint.settings | edit.settings).get("after") or ()
    form = Form(job.name, edit.base or "", args=edit.args, kind="none", after=", ".join(words(after)))
    for hook in _OPTIONAL:
        if edit.settings.get(hook) is not None:
            setattr(form, hook, str(edit.settings[hook]))
    if job.schedule:
        _fill_when(form, job.schedule)
    if not edit.base and not edit.settings.keys() & set(_WHEN):
        form.kind = "file"
    return form


def _fill_when(form: Form, schedule: Schedule) -> None:
    start = re.sub(r"(?<=[0-9]{2}:[0-9]{2}):00$", "", schedule.start_at or "")
    if schedule.cron:
        form.kind, form.cron, form.start_at = "cron", schedule.cron, start
        if not start and (simple := _WEEKLY.fullmatch(schedule.cron) or _MONTHLY.fullmatch(schedule.cron)):
            form.time = f"{int(simple[2]):02}:{int(simple[1]):02}"
            if simple.re is _WEEKLY:
                form.kind, form.weekdays = "weekly", simple[3].split(",")
            else:
                form.kind, form.day = "monthly", simple[3]
    elif schedule.interval:
        brief = format_duration(schedule.interval)
        form.interval = brief if parse_duration(brief) == schedule.interval else str(schedule.interval)
        form.kind, form.start_at = "interval", start
    elif start and isinstance(parse_time(start), time):
        form.kind, form.time = "daily", start
    elif start:
        form.kind, form.moment = "once", start


def _checked(call: Call, form: Form) -> tuple[Edit, Definition, list[float]]:
    """The form's edit, the job that it gives, and that job's next slots."""
    catalog = call.client.catalog
    if not (name := job_name(form.name).replace(" ", "_")):
        raise SettingError("Give the schedule a name.")
    if form.is_new and name in catalog.names():
        raise SettingError(f"There is already a job named {name!r}. Choose another name.")
    if form.is_new and not form.base:
        raise SettingError("Choose the job that it runs.")
    current = None if form.is_new else catalog.job(name).definition
    edit = to_edit(form, current)
    job = catalog.preview_edit(name, edit)
    slots: list[float] = []
    if job.schedule:
        cursor = job.schedule.begin(call.now)
        slots = list(islice(job.schedule.slots(cursor.next, cursor.anchor), 5))
        if not slots and job.schedule != (current and current.schedule):
            raise SettingError("That time has passed. Choose one that is still to come.")
        job.encode_arguments(json.decode(edit.args))
    return edit, job, slots


def preview(call: Call) -> Response:
    form = call.body(Form)
    form.name = form.name.strip() or "new_schedule"
    try:
        _, job, slots = _checked(call, form)
    except CrocodileError as error:
        return render(call, "preview.html", mistake=str(error))
    return render(call, "preview.html", mistake=None, job=job, slots=slots)


def save(call: Call) -> Response:
    edit, job, _ = _checked(call, call.body(Form))
    save_schedule(call, job.name, edit)
    return as_json({"job": job.name}, headers={"Location": call.url("jobs", job.name)})


def form_page(call: Call) -> Response:
    jobs = {name: job.definition for name, job in call.client.catalog.jobs().items()}
    current = call.client.catalog.job(call.path["name"]).definition if call.path else None
    form = from_definition(current) if current else Form(base=call.query.get("job", ""), is_new="yes", weekdays=["1"])
    classes = [name for name, job in jobs.items() if not job.error and not (job.edit and job.edit.base)]
    return render(call, "schedule_form.html", form=form, current=current, classes=classes)


ROUTES = [
    route("GET", "/schedules/new", form_page),
    route("GET", "/jobs/{name}/schedule", form_page),
    route("POST", "/schedules/preview", preview),
    route("POST", "/schedules", save),
]
