"""Sphinx builds the manual, and the API reference from the docstrings: sphinx-build -W docs build/manual."""

import convexclf

project = "convexclf"
release = convexclf.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

default_role = "code"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # Most are Any, and the docstrings say what is taken.
autodoc_preserve_defaults = True
napoleon_use_ivar = True
html_theme = "furo"
