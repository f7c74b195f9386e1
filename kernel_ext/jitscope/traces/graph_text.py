"""Reads the Python that FX prints for a graph. It is matched as text, and never compiled."""

import functools
import re
import sys
from dataclasses import dataclass, field

from jitscope.report.graphs import Value

MAX_NESTING = 40
MAX_ARGUMENT_CHARACTERS = 2000
_LONGEST_COMMENT = 4000

_CALL = re.compile(r'(\w+)(?:: "([^"]*)")? = ([A-Za-z_][\w.]*)\((.*)\)')
_ASSIGNMENT = re.compile(r'(\w+)(?:: "([^"]*)"|\s?: [\w.]+)? = (.+)')
_IN_PLACE = re.compile(r'(\w+)(?:\[(.*)\] | (\S{1,2}))= (.*);  (\w+)(?:: "([^"]*)")? = \w+')
_FREED = re.compile(r"(?:\w+ = )+None")
_DECLARED = re.compile(r'(\w+)(?: ?: (?:"([^"]*)"|[\w.]+(?:\[[^\]]*\])?))?(?: = [^,]*)?')
_PLACE = re.compile(r"File: (.+?):(\d{1,9})(?: in ([^\s,]+))?, code: ?(.*)")
_CLASS = re.compile(r"class ([^\s(]+)\(")
_NAME = re.compile(r"""'[^']*'|"[^"]*"|\.\w+|(\w++)(?! ?=[^=])""")
_RESPELLED = re.compile(
    r"""device\(type='(?P<device>\w+)'(?:, index=(?P<index>\d+))?\)|'[^']*'|"[^"]*"| = """
)
_BINARY = re.compile(r"(\S+) ([-+*/%@&|^<>=!]{1,2}) (\S+)")
_SUBSCRIPT = re.compile(r"(\w+)\[(.*)\]")
_ATTRIBUTE = re.compile(r"(\w+)\.([\w.]+)")
_TENSOR = re.compile(r"([a-z]\w*)\[([^\]]*)\](?:\[([^\]]*)\])?([a-z]+(?::\d+)?)?")
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and_", "|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift",
    "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne",
}  # fmt: skip
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}

Place = tuple[str, int, str, str]
"""A path, a line, its function and its text."""


@dataclass(slots=True)
class Statement:
    name: str
    op: str
    target: str
    arguments: str = ""
    annotation: str = ""
    place: Place | None = None
    is_backward: bool = False

    def names(self) -> list[str]:
        """All that could be those of its inputs."""
        return _NAME.findall(self.arguments)


@dataclass
class PrintedGraph:
    name: str = ""
    indent: int = -1
    statements: dict[str, Statement] = field(default_factory=dict)
    subgraphs: list["PrintedGraph"] = field(default_factory=list)


def parse_graph(text: str) -> PrintedGraph:
    """Raises `ValueError` if the text holds no graph."""
    parser = _Parser()
    for line in text.split("\n"):
        if stripped := line.strip():
            parser.read(stripped, len(line) - len(line.lstrip()))
    if not parser.root.statements:
        raise ValueError("no graph")
    return parser.root


class _Parser:
    def __init__(self) -> None:
        self.root = PrintedGraph()
        self._around: list[PrintedGraph] = []
        self._statements = self.root.statements
        self._place: Place | None = None
        self._is_backward = False
        self._in_body = False
        self._unclosed: list[str] = []
        """The lines so far of a signature or a `return` that takes several."""

    def read(self, line: str, indent: int) -> None:
        if self._unclosed or line.startswith(("def forward(", "return ")):
            self._continue(line)
        elif line[0] == "#":
            self._comment(line)
        elif line.startswith("class ") and (found := _CLASS.match(line)):
            self._open(found[1], indent)
        elif self._in_body:
            self._statement(line)

    def _open(self, name: str, indent: int) -> None:
        while len(self._around) > 1 and self._around[-1].indent >= indent:
            self._around.pop()
        if len(self._around) > MAX_NESTING:
            raise ValueError("nested too deeply")
        graph = PrintedGraph(name, indent) if self._around else self.root
        if self._around:
            self._around[-1].subgraphs.append(graph)
        self._around.append(graph)
        self._statements, self._in_body = graph.statements, False

    def _comment(self, line: str) -> None:
        if found := _PLACE.search(line[:_LONGEST_COMMENT]):
            self._place = found[1], int(found[2]), found[3] or "", found[4]
            self._is_backward = line.startswith("# Backward of")
        elif "No stacktrace" in line:
            self._place = None

    def _continue(self, line: str) -> None:
        line = line.partition("  # ")[0]
        self._unclosed.append(line)
        is_open = len(self._unclosed) == 1 and line.endswith(("(", "["))
        if is_open or (len(self._unclosed) > 1 and not line.startswith((")", "]"))):
            return
        text, self._unclosed = " ".join(self._unclosed), []
        self._in_body, self._place, self._is_backward = text.startswith("def "), None, False
        if self._in_body:
            self._placeholders(text.removeprefix("def forward(").rpartition(")")[0])
        else:
            text = text.removeprefix("return ").removeprefix("pytree.tree_unflatten(")
            text = text.removesuffix(", self._out_spec)").replace("( ", "(").replace("[ ", "[")
            text = text.replace(", ]", "]").replace(", )", ",)")
            name = "output"
            while name in self._statements:  # An operation may well be called that.
                name += "_1"
            self._statements[name] = Statement(name, "output", "output", text)

    def _placeholders(self, text: str) -> None:
        for name, annotation in _DECLARED.findall(text):
            if name != "self" and (annotation or name not in self._statements):
                self._statements[name] = Statement(name, "placeholder", name, "", annotation)

    def _statement(self, line: str) -> None:
        code, _, freed = line.rpartition(";  ")
        code = code if code and _FREED.fullmatch(freed) else line
        if " = fx_pytree.tree_flatten_spec(" in code or " = self._dynamo_bytecode_flatten(" in code:
            self._flattened(code.partition(" = ")[0])
        elif found := _CALL.fullmatch(code):
            name, annotation, callee, arguments = found.groups("")
            self._add(name, annotation, *self._call(callee, arguments))
        elif found := _IN_PLACE.fullmatch(code):
            changed, index, sign, value, name, annotation = found.groups("")
            target = f"i{_OPERATORS.get(sign, sign).removesuffix('_')}" if sign else "setitem"
            operands = ", ".join(filter(None, (changed, index, value)))
            self._add(name, annotation, "call_function", f"operator.{target}", operands)
        elif found := _ASSIGNMENT.fullmatch(code):
            name, annotation, expression = found.groups("")
            if expression in self._statements and self._statements[expression].op == "placeholder":
                self._rename(expression, name)
            else:
                self._add(name, annotation, *_operation(expression))
        elif ': "' in code:
            self._placeholders(code.partition("  # ")[0])

    def _flattened(self, names: str) -> None:
        """The signature held containers, and these are the inputs in them."""
        flat = re.findall(r"\w+", names)
        for name in self._statements.keys() - set(flat):
            del self._statements[name]
        self._placeholders(", ".join(flat))

    def _rename(self, parameter: str, name: str) -> None:
        """An input whose name is not its parameter's begins with `l_x_ = L_x_`."""
        self._statements[parameter].name = name
        self._statements.setdefault(name, self._statements[parameter])

    def _call(self, callee: str, arguments: str) -> tuple[str, str, str]:
        owner, _, member = callee.partition(".")
        if owner == "self":
            return "call_module", member, arguments
        if member and owner in self._statements:
            return "call_method", member, f"{owner}, {arguments}" if arguments else owner
        if callee == "getattr" and arguments.startswith(("self", "getattr(self")):
            return "get_attr", _attribute_path(arguments), ""
        return "call_function", _target(callee), arguments

    def _add(self, name: str, annotation: str, op: str, target: str, arguments: str) -> None:
        if " = " in arguments or "device(" in arguments:
            arguments = _RESPELLED.sub(_respelled, arguments)
        self._statements[name] = Statement(
            sys.intern(name), op, target, arguments, annotation, self._place, self._is_backward
        )


def _respelled(found: re.Match[str]) -> str:
    """As a live capture writes keywords and devices. Strings stay as they are."""
    if found["device"]:
        return repr(":".join(filter(None, (found["device"], found["index"]))))
    return "=" if found[0] == " = " else found[0]


def _operation(expression: str) -> tuple[str, str, str]:
    if expression.startswith(("self.", "getattr(self", "getattr(getattr(")):
        return "get_attr", _attribute_path(expression), ""
    if found := _SUBSCRIPT.fullmatch(expression):
        return "call_function", "operator.getitem", f"{found[1]}, {found[2]}"
    if (found := _BINARY.fullmatch(expression)) and found[2] in _OPERATORS:
        return "call_function", f"operator.{_OPERATORS[found[2]]}", f"{found[1]}, {found[3]}"
    if expression[0] in _UNARY:
        return "call_function", f"operator.{_UNARY[expression[0]]}", expression[1:]
    if found := _ATTRIBUTE.fullmatch(expression):
        return "call_function", "getattr", f"{found[1]}, {found[2]!r}"
    return "call_function", "expression", expression


def _attribute_path(expression: str) -> str:
    return ".".join(re.findall(r"\w+", expression.partition("self")[2]))


@functools.lru_cache(maxsize=4096)
def _target(callee: str) -> str:
    """As a live capture names it."""
    if callee.startswith("torch.ops."):
        return callee.removeprefix("torch.ops.")
    module, _, name = callee.replace("torch._C._nn.", "torch.nn.functional.").rpartition(".")
    return name if not module or "._" in f".{module}" else f"{module}.{name}"


@functools.lru_cache(maxsize=4096)
def values_of(annotation: str) -> tuple[Value, ...]:
    """From `f32[4, 8][8, 1]cpu` or `Sym(s0)`. Older logs have no strides or device."""
    if annotation.startswith("Sym(") and annotation.endswith(")"):
        text = annotation[4:-1]
        is_truth = re.search(r"^(Eq|Ne|True|False)\b|[<>]", text)
        return (Value("bool" if is_truth else "float" if "zf" in text else "int", text=text),)
    found = _TENSOR.search(annotation)
    if found is None:
        return ()
    dtype, shape, stride, device = found.groups("")
    return (Value(_dtype(dtype), split_list(shape), split_list(stride), device),)


def _dtype(short: str) -> str:
    found = re.fullmatch(r"(bf|[fiuc])(\d+)(e\d.*)?", short)
    if found is None:
        return "bool" if short == "b8" else short
    return f"{_DTYPES[found[1]]}{found[2]}" + (f"_{found[3]}" if found[3] else "")


def split_list(text: str) -> tuple[str, ...]:
    """At the commas that are outside parentheses."""
    items: list[list[str]] = []
    depth = 0
    for part in text.split(", ") if text else ():
        if depth <= 0:
            items.append([])
        items[-1].append(part)
        depth += part.count("(") - part.count(")")
    return tuple(", ".join(item) for item in items)
