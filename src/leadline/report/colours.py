"""Every colour, light and dark. Charts are drawn in the light ones, and the page swaps them."""

THEME = {
    "paper": ("#ffffff", "#14181f"),
    "ink": ("#18202b", "#e6eaf0"),
    "muted": ("#5a6575", "#9ca7b6"),
    "rule": ("#c3cad4", "#465060"),
    "faint": ("#e9edf2", "#272e39"),
    "held": ("#15803d", "#5bcf87"),
    "degraded": ("#c9282d", "#ff8080"),
    "undecided": ("#946200", "#e8b84a"),
    "series0": ("#1f6fd6", "#62a6ff"),
    "series1": ("#e0730b", "#ffa352"),
    "series2": ("#0d9488", "#3cd0c0"),
    "series3": ("#9348d4", "#c191f5"),
    "series4": ("#d6408f", "#f783bf"),
    "series5": ("#55991c", "#93d65c"),
    "series6": ("#8c5a3c", "#cfa182"),
    "series7": ("#27a5d4", "#8fdcf7"),
    "series8": ("#b08a00", "#f0dd6a"),
    "series9": ("#6f7b8a", "#b4bdc9"),
}
NAMES = {light: name for name, (light, _) in THEME.items()}
PAPER, INK, MUTED, RULE, FAINT, HELD, DEGRADED = list(NAMES)[:7]


def series_name(place: int) -> str:
    return f"series{place % 10}"


def series(place: int) -> str:
    return THEME[series_name(place)][0]
