"""The tables of a report."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sodedge.bench.regression import Change
from sodedge.bench.reports.table import Cell, Column, Table, figure, printable, tabulate
from sodedge.bench.results import TIMING_ONLY, UNCHECKED, Machine, Published, Results, Row

LATENCY_TITLE = "Time and accuracy"
_IDENTITY: list[Column[Row]] = [
    Column("Machine", lambda r: r.machine, setting=True),
    Column("Model", lambda r: r.model),
    Column("Runtime", lambda r: r.backend),
    Column("Precision", lambda r: r.precision),
    Column("Accelerator", lambda r: _accelerator(r)),
    Column("Threads", lambda r: r.threads),
    Column("Mode", lambda r: r.mode, setting=True),
    Column("Photo size", lambda r: r.size, setting=True),
]


def sections(results: Results, changes: Sequence[Change] = ()) -> list[Table]:
    """Every table that has something to show."""
    rows = [row for row in results.rows if row.ok]
    tables = [
        _changes(changes),
        *([_across_machines(results)] if len(results.machines) > 1 else []),
        _latency(rows),
        _costs(rows),
        _paced([row for row in rows if row.frames]),
        _sensors(
            [row for row in rows if any(v is not None for v in vars(row.conditions).values())]
        ),
        *(_timeline(row) for row in rows),
        *(_operators(row) for row in rows),
        _grouped("Notes", "Note", [(row, row.note) for row in rows if row.note]),
        _grouped(
            "Rows without a result",
            "Status",
            [(row, row.status) for row in results.rows if not row.ok],
        ),
        *(_machine(machine) for machine in results.machines),
        *(_published(published) for published in results.published),
    ]
    return [table for table in tables if table.rows]


def remarks(row: Row) -> str:
    """What a reader must know before trusting the row's time."""
    marks = [
        row.check == TIMING_ONLY and TIMING_ONLY,
        row.check == UNCHECKED and row.s_measure is None and UNCHECKED,
        row.emulated and "emulated",
        row.noisy and "noisy",
        row.conditions.throttled and "throttled",
        row.note and "see notes",
    ]
    return ", ".join(mark for mark in marks if isinstance(mark, str))


def outcome(row: Row) -> str:
    """One line on a row, for the log."""
    result = f"{figure(row.p50_ms or 0)} ms" if row.ok else row.status
    return printable(", ".join(filter(None, [f"{row.label}: {result}", remarks(row)])))


def _accelerator(row: Row) -> str:
    if row.device.lower() == "cpu":
        return "CPU"
    return f"{row.device}: {row.placement}" if row.placement else row.device


def _latency(rows: list[Row]) -> Table:
    def interval(row: Row) -> Cell | None:
        if row.p50_low_ms is None or row.p50_high_ms is None:
            return None
        return Cell(f"{figure(row.p50_low_ms)}–{figure(row.p50_high_ms)}", row.p50_low_ms)

    datasets = sorted({f"{r.scored_photos} photos of {r.dataset}" for r in rows if r.dataset})
    note = (
        "Milliseconds from a photo in memory to its full-size mask. "
        "Δ float is the mean absolute difference from the float model's masks."
    )
    if datasets:
        note += f" S and MAE: {'; '.join(datasets)}."
    elif any(row.card_s_measure for row in rows):
        note += " Card S is the float network's validation score, as its model card states it."
    return tabulate(
        LATENCY_TITLE,
        note,
        rows,
        [
            *_IDENTITY,
            Column("Learning", lambda r: r.learning, detail=True),
            Column("Streams", lambda r: r.streams),
            Column("p50 ms", lambda r: r.p50_ms),
            Column("95% interval", interval, detail=True),
            Column("p90 ms", lambda r: r.p90_ms, detail=True),
            Column("p99 ms", lambda r: r.p99_ms, detail=True),
            Column("Frames/s", lambda r: r.fps, detail=True),
            Column("S", lambda r: r.s_measure, 3),
            Column("Card S", lambda r: None if datasets else r.card_s_measure, 3, detail=True),
            Column("MAE", lambda r: r.mae, 3, detail=True),
            Column("Δ float", lambda r: r.difference, 4),
            Column("Remarks", remarks),
        ],
    )


def _costs(rows: list[Row]) -> Table:
    return tabulate(
        "Stages and costs",
        "Stages are medians. Alone is a fast model's inference in a loop of its own. "
        "Memory is the peak of the row's whole process.",
        [row for row in rows if row.inference_ms is not None],
        [
            *_IDENTITY,
            Column("Load ms", lambda r: r.load_ms, detail=True),
            Column("First ms", lambda r: r.first_inference_ms, detail=True),
            Column("Pre ms", lambda r: r.preprocess_ms),
            Column("Infer ms", lambda r: r.inference_ms),
            Column("Post ms", lambda r: r.postprocess_ms),
            Column("Alone ms", lambda r: r.inference_alone_ms, detail=True),
            Column("Memory MB", lambda r: r.peak_memory_mb),
            Column("File MB", lambda r: r.file_mb, detail=True),
            Column("GMAC", lambda r: r.gmacs, detail=True),
            Column("Queries", lambda r: r.queries, detail=True),
        ],
    )


def _paced(rows: list[Row]) -> Table:
    return tabulate(
        "At a camera's rate",
        "A frame misses its deadline if it is skipped, or finished after the next has arrived.",
        rows,
        [
            *_IDENTITY,
            Column("Camera frames/s", lambda r: r.camera_fps, setting=True),
            Column("Frames", lambda r: r.frames),
            Column("Missed", lambda r: r.missed_deadlines),
            Column("Missed %", lambda r: 100 * (r.missed_deadlines or 0) / (r.frames or 1), 1),
        ],
    )


def _condition_columns() -> list[Column[Any]]:
    """For anything that has `conditions`."""
    answers = {True: "yes", False: "no", None: None}
    return [
        Column("Peak °C", lambda x: x.conditions.temperature_c, 1),
        Column("MHz", lambda x: x.conditions.frequency_mhz, 0),
        Column("Watts", lambda x: x.conditions.power_w),
        Column("Throttled", lambda x: answers[x.conditions.throttled]),
    ]


def _sensors(rows: list[Row]) -> Table:
    return tabulate("Temperature and power", "", rows, [*_IDENTITY, *_condition_columns()])


def _timeline(row: Row) -> Table:
    return tabulate(
        f"Sustained: {row.label} on {row.machine}",
        f"The last stretch took {row.slowdown or 1:.2f} times as long a photo as the first.",
        row.timeline,
        [
            Column("From s", lambda w: w.start_s),
            Column("p50 ms", lambda w: w.p50_ms),
            *_condition_columns(),
        ],
    )


def _operators(row: Row) -> Table:
    return tabulate(
        f"Slowest operators: {row.label} on {row.machine}",
        "From the runtime's own profiler, in a separate run.",
        row.operators,
        [
            Column("Operator", lambda o: o.name if len(o.name) <= 60 else f"…{o.name[-59:]}"),
            Column("Kind", lambda o: o.kind),
            Column("ms", lambda o: o.milliseconds),
            Column("Share %", lambda o: 100.0 * o.share, 1),
        ],
    )


def _grouped(title: str, heading: str, messages: list[tuple[Row, str]]) -> Table:
    """Say each message once for all the models that it is about."""
    groups: dict[tuple[str, str, str, str], dict[str, None]] = defaultdict(dict)
    for row, message in messages:
        plain = row.precision == "unknown" or row.precision in row.model
        name = row.model if plain else f"{row.model} {row.precision}"
        groups[row.machine, row.backend, row.device, message][name] = None
    return tabulate(
        title,
        "",
        groups.items(),
        [
            Column("Machine", lambda g: g[0][0], setting=True),
            Column("Runtime", lambda g: g[0][1]),
            Column("Device", lambda g: g[0][2]),
            Column(heading, lambda g: g[0][3]),
            Column("Models", lambda g: _some(list(g[1]))),
        ],
    )


def _some(names: list[str]) -> str:
    return (
        ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} more"
    )


def _across_machines(results: Results) -> Table:
    jobs: dict[object, list[Row]] = defaultdict(list)
    for row in results.rows:
        if row.ok:
            jobs[row.job].append(row)

    def column(machine: str) -> Column[list[Row]]:
        def best(rows: list[Row]) -> Cell:
            own = [row for row in rows if row.machine == machine]
            if not own:
                return Cell("–")
            row = min(own, key=lambda row: row.p50_ms or 0)
            marks = f" ({remarks(row)})" if remarks(row) else ""
            return Cell(figure(row.p50_ms or 0) + marks, row.p50_ms)

        return Column(machine, best)

    return tabulate(
        "Across machines",
        "Median milliseconds a photo, at each machine's best thread count.",
        jobs.values(),
        [
            Column("Model", lambda rows: rows[0].model),
            Column("Runtime", lambda rows: rows[0].backend),
            Column("Precision", lambda rows: rows[0].precision),
            Column("Device", lambda rows: rows[0].device),
            Column("Mode", lambda rows: rows[0].mode, setting=True),
            Column("Photo size", lambda rows: rows[0].size, setting=True),
            *(column(machine.name) for machine in results.machines),
        ],
    )


def _changes(changes: Sequence[Change]) -> Table:
    return tabulate(
        "Against the baseline",
        "The limit is the slowest median that noise can explain.",
        sorted(changes, key=lambda change: change.regression is None),
        [
            Column("Machine", lambda c: c.after.machine, setting=True),
            Column("Row", lambda c: c.before.label),
            Column("Baseline ms", lambda c: c.before.p50_ms),
            Column("Limit ms", lambda c: c.allowed_ms),
            Column("Now ms", lambda c: c.after.p50_ms),
            Column("Verdict", lambda c: f"regression: {c.regression}" if c.regression else "ok"),
        ],
    )


def _machine(machine: Machine) -> Table:
    facts = {
        "Started": machine.started,
        "Board": machine.board,
        "CPU": machine.cpu,
        "CPUs used": machine.cpus,
        "CPU features": " ".join(machine.cpu_features),
        "Memory": machine.memory_mb and f"{machine.memory_mb / 1000:.1f} GB",
        "System": machine.system,
        "Governor": machine.governor,
        "Power mode": machine.power_mode,
        "Power is of": machine.power_source,
        "Versions": ", ".join(f"{name} {version}" for name, version in machine.versions.items()),
        "Noisy": machine.noisy and "yes: other programs were using the CPUs",
        "Interrupted": not machine.finished and "yes: only the finished rows are here",
    }
    return tabulate(
        f"Machine: {machine.name}",
        "",
        [(name, str(value)) for name, value in facts.items() if value],
        [Column("Fact", lambda fact: fact[0]), Column("Value", lambda fact: fact[1])],
    )


def _published(published: Published) -> Table:
    return tabulate(
        "Published figures, from other hardware",
        f"{published.source}, measured on {published.hardware}. Not measured in this run.",
        published.rows,
        [
            Column("Model", lambda r: r.method),
            Column("Runtime", lambda r: r.runtime),
            Column("Accelerator", lambda r: r.accelerator),
            Column("Learning", lambda r: r.learning),
            Column("Seconds", lambda r: Cell(f"{r.seconds:g}", r.seconds)),
            Column("ms", lambda r: Cell(f"{r.seconds * 1000:g}", r.seconds)),
        ],
    )
