"""The term language of published and fitted models. Terms are interpreted, never executed as code."""

from calslope.models.terms.syntax import Term, parse_term
from calslope.models.terms.tokens import get_term_texts, split_sum

__all__ = ["Term", "get_term_texts", "parse_term", "split_sum"]
