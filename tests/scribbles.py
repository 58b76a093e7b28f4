"""Random input for the readers: text from PRISM's grammar, and damage to sound text."""

import re

NUMBERS = ["0", "1", "2", "3", "0.5", "1/3"]
EXTREMES = ["-1", "1e308", "1e-320", "1e400", "(0/0)", "(1/0)", "9007199254740993", "9" * 390]
EXTREMES += ["2^62", "10^15*10^15", "*".join(["9" * 390] * 12), "pow(2.0,1e5)", "1e99999", "0.0"]
SCRAPS = [*"()[]{};:,'\"=<>!&|?+-*/^\n\r\t\\é\x00\x0c\ufeff\u2028\u0663", "..", "->", "/*", "//"]
SCRAPS += ["module", "endmodule", "init", "const", "formula", "true", "min", "F", "P", "R", "func("]
SCRAPS += EXTREMES
_TOKEN = re.compile(r'\s+|\w+(?:\.\d+)?|"[^"\n]*"|<=>|[<>!]=|[-=]>|.', re.DOTALL)


def damaged(text, rng):
    tokens = _TOKEN.findall(re.sub(r"//.*", "", text)) or [""]
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(tokens))
        alike = [each for each in tokens if each[:1].isalpha() == tokens[at][:1].isalpha()]
        numbers = [k for k, each in enumerate(tokens) if each[:1].isdigit()]
        if numbers and rng.random() < 0.4:
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS + EXTREMES)
        else:
            tokens[at] = rng.choice(["", rng.choice(alike), rng.choice(SCRAPS), tokens[at] * 2])
    return "".join(tokens)


class Grammar:
    """Mostly well-typed text, so that it gets past the parser and the resolver."""

    def __init__(self, rng):
        self.rng = rng

    def pick(self, depth, leaves, forms):
        if depth <= 0 or self.rng.random() < 0.25:
            return self.fill(self.rng.choice(leaves), 0)
        return self.fill(self.rng.choice(forms), depth - 1)

    def fill(self, form, depth):
        """Each `$name` becomes what the method of that name gives."""
        return re.sub(r"\$([a-z]+)", lambda found: getattr(self, found[1])(depth), form)

    def literal(self, _):
        return self.rng.choice(EXTREMES if self.rng.random() < 0.1 else NUMBERS[:4])

    def integer(self, depth):
        forms = ["($integer+$integer)", "($integer*$integer)", "(-$integer)", "($integer^$integer)"]
        forms += ["mod($integer,$integer)", "min($integer,$integer,$integer)", "floor($real)"]
        forms += ["round($real)", "ceil($real)", "($truth ? $integer : $integer)"]
        return self.pick(depth, ["x", "y", "N", "$literal"], forms)

    def real(self, depth):
        forms = ["($real/$real)", "($real-$real)", "($real*$real)", "pow($real,$real)", "$integer"]
        forms += ["log($real,$real)", "max($real,$real)", "($truth ? $real : $real)"]
        return self.pick(depth, ["0.5", "x", "f", "$literal"], forms)

    def truth(self, depth):
        forms = ["($real<$real)", "($integer!=$integer)", "(!$truth)", "($truth & $truth)"]
        forms += ["($truth | $truth)", "($truth => $truth)", "($truth <=> $truth)"]
        forms += ["($truth ? $truth : $truth)", "($truth = $truth)"]
        return self.pick(depth, ["b", "true", "false", "(x<2)", "(y=x)"], forms)

    def bound(self, _):
        return self.rng.choice(["", "", "", "", "<=2", "<1", ">=1", "=0", "[1,2]", ">2", "<=N"])

    def path(self, depth):
        forms = ["(X $path)", "(F$bound ($path))", "(G$bound ($path))", "(!$path)"]
        forms += [f"($path {each}$bound ($path))" for each in "UWR"]
        forms += ["($path & $path)", "($path <=> $path)", "($path ? $path : $path)"]
        return self.pick(depth, ["$state", "(F $state)"], forms)

    def state(self, depth):
        forms = ["P>=0.5 [$path]", "Pmax>0 [$path]", "S<1 [$state]", "R<=$literal [$total]"]
        forms += ["($number<$number)", "($state | $state)", "filter(forall, $state, $state)"]
        forms += ["filter(argmin, $number)", "$truth"]
        return self.pick(depth, ['"l"', '"init"', '"deadlock"', "$truth"], forms)

    def total(self, depth):
        forms = ["F $state", "C<=3", "C", "I=2", "S", "Cdiscount=0.5", "C<=2discount=$literal"]
        return self.pick(depth, forms, forms)

    def number(self, depth):
        forms = ["Pmax=? [$path]", "Pmin=? [$path]", "P=? [$path]", "Rmax=? [$total]", "$real"]
        forms += ["Rmin=? [$total]", "Smax=? [$state]", "T=? [F $state]", "($number/$number)"]
        forms += ["($number-$number)", "($number*$number)", "pow($number,$number)", "$integer"]
        forms += ["floor($number)", "mod(ceil($number),$integer)", "($state ? $number : $number)"]
        forms += ["log($number,$number)", "filter(count, $state)"]
        forms += [f"filter({each}, $number, $state)" for each in ("min", "avg", "sum", "first")]
        return self.pick(depth, ["Pmax=? [F $state]", "$real"], forms)

    def command(self, depth):
        updates = ["(x'=mod(x+1,4))", "0.5:(x'=max(0,min(3,$integer))) + 0.5:(b'=$truth)", "true"]
        updates += ["x/3:(x'=0) + 1-x/3:(b'=!b)", "1/3:(x'=3) + 2/3:(x'=max(x-1,0))"] * 3
        updates += ["$real:(x'=$integer) + $real:true"]
        return self.fill(f"[{self.rng.choice(['', 'a'])}] $truth -> {self.rng.choice(updates)};", 2)

    def model(self):
        start = self.rng.choice(["", "", "init $truth endinit"])
        return self.fill(
            f"""{self.rng.choice(["dtmc", "mdp"])} const N = 2; formula f = x/2; {start}
            module m x : [0..3]; b : bool; $command $command endmodule
            module n y : [0..1]; [a] true -> 0.5:(y'=0) + 0.5:(y'=1); endmodule
            label "l" = $truth; rewards $truth : $real; [a] true : 1; endrewards""",
            2,
        )

    def property(self):
        return self.fill(self.rng.choice(["$number", "$state", "P=? [$path]"]), 3)


def json_value(rng, depth=2):
    """Text of any JSON value, with a leaning to the keys of a binding."""
    leaves = ["null", "true", "0", "-1", "2", "0.5", "NaN", "1e999", "1e300", "9" * 400, "9" * 5000]
    leaves += ['"x"', '"mask"', '"one_hot(x)"', '"\\ud800"', '""', "[0,4]", "[" * 5000 + "]" * 5000]
    if depth == 0 or rng.random() < 0.6:
        return rng.choice(leaves)
    parts = [json_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if rng.random() < 0.5:
        return f"[{','.join(parts)}]"
    keys = ["expression", "offset", "scale", "clip", "one_hot", "features"]
    return "{" + ",".join(f'"{rng.choice(keys)}": {part}' for part in parts) + "}"


def binding_text(rng):
    """A binding for `samples.GRID`, with one value drawn at random."""
    values = {"offset": "0", "scale": "1", "clip": "null", "one_hot": "null", "other": '"y"'}
    values |= {"actions": '["east","north","west"]', "disabled": '"mask"', "version": "1"}
    values[rng.choice(list(values))] = json_value(rng)
    return """{{"format_version": {version}, "actions": {actions}, "disabled": {disabled},
    "features": [{{"expression": "x", "offset": {offset}, "scale": {scale}, "clip": {clip},
    "one_hot": {one_hot}}}, {other}]}}""".format(**values)
