"""What the names of torch's functions and of a tensor's methods say about them."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


METADATA = _words(
    "shape dtype device ndim layout requires_grad is_leaf is_cuda size dim numel stride nelement "
    "element_size is_contiguous is_floating_point"
)
TO_PYTHON = _words("item tolist")
"""They read values. Inside a computation that is the user's own graph break."""
LEAVES_THE_GRAPH = _words(
    "numpy backward register_hook retain_grad data_ptr untyped_storage equal allclose "
    "requires_grad_ detach_ share_memory_ pin_memory normal_ uniform_ random_ bernoulli_ "
    "exponential_ zero_ register_post_accumulate_grad_hook"
)
CONVERSIONS = _words(
    "to type cpu cuda float double half bfloat16 long int bool clone detach contiguous"
)
VIEWS = _words(
    "view view_as reshape reshape_as squeeze unsqueeze expand expand_as t transpose permute "
    "flatten unflatten narrow select chunk split unbind diagonal movedim as_strided"
)
DRAWS_IN_PLACE = _words("normal_ uniform_ requires_grad_")
SHAPING = CONVERSIONS | VIEWS | DRAWS_IN_PLACE | _words("repeat tril triu diag stack cat fill_")
SUMMARIES = _words("mean std var min max sum norm abs median any all isnan isinf round")
NO_GRADIENT = _words(
    "detach argmax argmin argsort long int bool eq ne lt le gt ge any all isnan isinf isfinite "
    "nonzero count_nonzero"
)

FACTORIES = _words(
    "zeros ones full empty eye arange linspace logspace tensor as_tensor scalar_tensor zeros_like "
    "ones_like full_like empty_like"
)
RANDOM_FACTORIES = _words("rand randn randint randperm normal rand_like randn_like randint_like")
LOADERS = _words("asarray from_numpy frombuffer load")

_HAS_EFFECT = re.compile(
    r"rand|dropout|bernoulli|nomial|poisson|normal$|gumbel|rrelu|attention|gamma|dirichlet|lowrank"
    r"|fractional|(batch|instance)_norm|[^_]_$"
)


def has_effect(operator: str) -> bool:
    """Whether it may draw random numbers or change a tensor."""
    return bool(_HAS_EFFECT.search(operator))


def is_in_place(method: str) -> bool:
    return method.endswith("_") and not method.endswith("__") and method != "requires_grad_"
