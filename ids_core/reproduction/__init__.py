"""Compare a study with the paper's tables, and run the experiments that the lessons show."""

from ids_core.reproduction.experiments import (
    BORDERLINE_CATEGORIES,
    SmoteExample,
    build_smote_example,
    compute_alert_precision,
    simulate_domain_shift,
)
from ids_core.reproduction.study_comparison import PublishedComparison, compare_with_paper
from ids_core.reproduction.tables import (
    PAPER_CITATION,
    compare_published_counts,
    compare_published_igr,
    compare_published_recall,
    compute_igr_agreement,
    get_paper_settings,
    is_cicids2017,
    load_published_table,
)

__all__ = [
    "BORDERLINE_CATEGORIES", "PAPER_CITATION", "PublishedComparison", "SmoteExample", "build_smote_example",
    "compare_published_counts", "compare_published_igr", "compare_published_recall", "compare_with_paper",
    "compute_alert_precision", "compute_igr_agreement", "get_paper_settings", "is_cicids2017", "load_published_table",
    "simulate_domain_shift",
]  # fmt: skip
