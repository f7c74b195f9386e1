"""Sphinx's settings for the manual. `make site` builds it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "jitscope"
extensions = ["myst_parser", "sphinx.ext.autodoc", "live_explorers"]
exclude_patterns = ["site"]
myst_heading_anchors = 3
default_role = "literal"  # Docstrings put code between single backticks.
highlight_language = "text"

autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "undoc-members": True}
# Several records have a field `bytes`, which Sphinx takes the built-in type for. And to
# Python's lexer, a cell's `!` is an error that it can pass over.
suppress_warnings = ["ref.python", "misc.highlighting_failure"]
add_module_names = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_show_copyright = html_show_sphinx = html_copy_source = False
