"""State the caveats of a download in its file name and watermark."""

import re
from dataclasses import dataclass

_MAX_STEM_LENGTH = 80


@dataclass(frozen=True)
class Provenance:
    """Provenance records whether a result comes from a leaky protocol or from simulated data."""

    is_leaky: bool = False
    is_simulated: bool | None = None
    """The flag is True if the data is simulated. On a page, None is resolved from the loaded flows."""

    @property
    def caveat_text(self) -> str:
        """Return a sentence for each caveat that applies."""
        caveats = {"Simulated data.": self.is_simulated, "Inflated by the paper's protocol.": self.is_leaky}
        return " ".join(caveat for caveat, applies in caveats.items() if applies)

    @property
    def watermark(self) -> dict[str, object]:
        """Return a Plotly title with the caveats in a corner, since an image is often used without its file name."""
        text = self.caveat_text
        return {"text": text, "x": 0.005, "y": 0.01, "yanchor": "bottom", "automargin": True, "font": {"size": 11}}

    def format_file_stem(self, name: str) -> str:
        """Return `name` as a lowercase, hyphenated file stem, with a suffix for each caveat."""
        parts = [re.sub(r"\W+", "-", name.lower())[:_MAX_STEM_LENGTH].strip("-")]
        if self.is_simulated:
            parts.append("simulated")
        if self.is_leaky:
            parts.append("inflated")
        return "-".join(parts)


NO_CAVEATS = Provenance()
