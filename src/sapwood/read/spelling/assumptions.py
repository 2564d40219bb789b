"""The notes on what was assumed in reading a column of text."""

from sapwood.base.notes import NoteTemplate, Severity

STRAY_WORDS = NoteTemplate(
    Severity.INFO,
    "{columns} is read as numbers, with {count:#other cell} as missing: {words}. For categories, "
    "use {--categorical}.",
    details=("count", "words"),
    topic="stray words",
)
ASSUMED_POINT = NoteTemplate(
    Severity.INFO,
    "In {columns}, {example} is read as a decimal. If the point groups thousands, use {--decimal}.",
    details=("example",),
    topic="assumed point",
)
STRAY_TIMES = NoteTemplate(
    Severity.INFO,
    "{columns} is read as times, with {count:#other cell} as missing. To name their format, use "
    "{--date_format}.",
    details=("count",),
    topic="stray times",
)
DIGITS_AS_TIMES = NoteTemplate(
    Severity.INFO,
    "Read as a year, a month, a day and a time run together: {columns}. To overrule that, use "
    "{--numeric}.",
    topic="digits as times",
)
NO_YEAR = NoteTemplate(
    Severity.INFO,
    "Times in {columns} have no year, so rules use no weekday. To give one, use {--year}.",
    topic="no year",
)
CREDITS = NoteTemplate(
    Severity.INFO, "In {columns}, CR is read as negative and DR as positive.", topic="credits"
)
ZONE_OF_OFFSETS = NoteTemplate(
    Severity.INFO,
    "Times in {columns} are at {offsets}, so they are read on the clock of {zone}.",
    topic="zone of offsets",
)
MIXED_CLOCKS = NoteTemplate(
    Severity.INFO,
    "Times in {columns} are at {offsets}, and are shown at the commonest. Each row's own clock is "
    "in {local!r}.",
    topic="mixed clocks",
)
MIXED = NoteTemplate(
    Severity.INFO,
    "{columns} mixes numbers with words such as {words}, and is read as categories. To read the "
    "words as missing, use {--numeric}.",
    details=("words",),
    topic="mixed",
)
GAP_WORDS = NoteTemplate(
    Severity.INFO,
    "In {columns}, {words} is read as missing. To keep it as a category, use {--categorical}.",
    details=("words",),
    topic="gap words",
)
CURRENCIES = NoteTemplate(
    Severity.WARNING,
    "{columns} mixes the currencies {currencies}, so it is read as text. To compare the amounts as "
    "they are, use {--numeric}.",
    topic="currencies",
)
CURRENCIES_COMPARED = NoteTemplate(
    Severity.WARNING,
    "{columns} mixes the currencies {currencies}, and none is converted.",
    topic="currencies compared",
)
MARK_OF_OTHERS = NoteTemplate(
    Severity.INFO,
    "In {columns}, {example} is read as {value}, like the numbers in other columns. If that is "
    "wrong, use {--decimal}.",
    details=("example", "value"),
    topic="mark of others",
)
GROUPED = NoteTemplate(
    Severity.INFO,
    "In {columns}, {example} is read as {value}, since its smaller numbers have no decimals. If "
    "that is wrong, use {--decimal}.",
    details=("example", "value"),
    topic="grouped",
)
BEYOND_SCALE = NoteTemplate(
    Severity.INFO,
    "{columns} has {count:#cell} with only a limit, as in >1000. Each is read as just past it.",
    details=("count",),
    topic="beyond scale",
)
UNITS = NoteTemplate(
    Severity.INFO,
    "{columns} has amounts in {units}, and is read in {unit}.",
    details=("units",),
    topic="units",
)
SHEET_DAYS = NoteTemplate(
    Severity.INFO,
    "Read as dates saved as a spreadsheet's day numbers: {columns}. To overrule that, use "
    "{--numeric}.",
    topic="sheet days",
)
ORDER_OF_OTHERS = NoteTemplate(
    Severity.INFO,
    "Dates in {columns} are read {first} first, like those in other columns. If that is wrong, "
    "use {--date_format}.",
    topic="order of others",
)
