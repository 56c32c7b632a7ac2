"""Generated values of everyday kinds. Each maker fixes a format, and returns a draw from it."""

import random
import string
from collections.abc import Callable
from datetime import datetime, timedelta

Draw = Callable[[], str]
Maker = Callable[[random.Random, Draw], Draw]
DATES = (
    "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%d %B %Y", "%b %d",
    "%Y/%m/%d", "%a, %d %b %Y", "%B %Y", "%Y", "%Y%m%d", "%d-%m-%Y", "%A, %B %d",
)  # fmt: skip
TIMES = (
    "%H:%M",
    "%H:%M:%S",
    "%I:%M %p",
    "%I:%M%p",
    "%I %p",
    "%H.%M",
    "%Hh%M",
    "%Y-%m-%dT%H:%M:%SZ",
)
PHONES = ("(###) ### ####", "###-###-####", "+## ## #### ####", "0#### ######", "(###) ###-####",
          "###.###.####", "+#-###-###-####", "0# ## ## ## ##", "###-####")  # fmt: skip
UNITS = (
    "mm cm m km in ft",
    "g kg mg lb oz t",
    "ml l gal",
    "V W kW mAh Hz",
    "MB GB TB kB",
    "s ms h min",
)
CURRENCIES = ("${}", "€{}", "£{}", "{} EUR", "USD {}", "{} €", "{}", "{}")
ALPHABETS = {"#": string.digits, "A": string.ascii_uppercase, "x": "0123456789abcdef"}


def _filled(pattern: str, rng: random.Random) -> str:
    return "".join(rng.choice(ALPHABETS.get(mark, mark)) for mark in pattern)


def _moments(formats: tuple[str, ...]) -> Maker:
    def maker(rng: random.Random, word: Draw) -> Draw:
        usual, case = rng.sample(formats, rng.choice((1, 1, 3))), rng.choice((str, str, str.lower))
        zeros = rng.choice(("", "0"))

        def draw() -> str:
            moment = datetime(1960, 1, 1) + timedelta(seconds=rng.randrange(2_200_000_000))
            return case(moment.strftime(rng.choice(usual))).removeprefix(zeros)

        return draw

    return maker


def _number(rng: random.Random, word: Draw) -> Draw:
    digits, form = (
        rng.randint(1, 5),
        rng.choice(("{:.0f}", "{:.0f}", "{:.1f}", "{:.2f}", "{:,.2f}")),
    )
    return lambda: form.format(10 ** rng.uniform(max(digits - 2.5, 0), digits))


def _number_in(forms: Callable[[random.Random], list[str]]) -> Maker:
    def maker(rng: random.Random, word: Draw) -> Draw:
        number, usual = _number(rng, word), forms(rng)
        return lambda: rng.choice(usual).format(number())

    return maker


def _measures(rng: random.Random) -> list[str]:
    return [f"{{}}{space}{unit}" for unit in rng.choice(UNITS).split() for space in ("", " ", " ")]


def _code(rng: random.Random, word: Draw) -> Draw:
    def pattern() -> str:
        runs = (rng.choice("A##x") * rng.randint(1, 6) for _ in range(rng.randint(1, 4)))
        return rng.choice(("", "", "-", "-", "/", "_", ".", ":")).join(runs)

    usual = [pattern() for _ in range(rng.choice((1, 1, 8)))]
    return lambda: _filled(rng.choice(usual), rng)


def _one_of(*patterns: str) -> Maker:
    return lambda rng, word: lambda: _filled(rng.choice(patterns), rng)


def _of_words(*forms: str) -> Maker:
    return lambda rng, word: lambda: rng.choice(forms).format(*(word().lower() for _ in range(3)))


def _dotted(rng: random.Random, word: Draw) -> Draw:
    return lambda: ".".join(str(rng.randrange(256)) for _ in range(4))


# By the kind's names, with bars between synonyms.
MAKERS: dict[str, Maker] = {
    "date|day": _moments(DATES),
    "time|hour": _moments(TIMES),
    "number|count|quantity": _number,
    "amount|price|cost|fee": _number_in(lambda rng: [rng.choice(CURRENCIES)]),
    "percentage|rate|share": _number_in(lambda rng: ["{}%", "{}%", "{} %"]),
    "measurement|size": _number_in(_measures),
    "code|id|reference|serial number": _code,
    "phone|phone number|telephone": _one_of(*PHONES),
    "version|release": _one_of("#.#", "#.#.#", "#.##.#", "v#.#"),
    "email|email address": _of_words("{}@{}.com", "{}.{}@{}.org", "{}_{}@{}.net"),
    "url|link|website": _of_words("https://{}.com/{}", "www.{}.org", "http://{}.{}.net/{}.html"),
    "path|file": _of_words("/{}/{}/{}.txt", "{}_{}.pdf", "C:\\{}\\{}.csv"),
    "ip address|address": _dotted,
    "name|tag|account": _of_words("{}", "{}", "{}{}", "{}_{}", "{}-{}"),
}
