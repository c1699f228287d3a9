import re
import shutil
import subprocess

from tests.conftest import skip_or_fail


def compile_latex(source, directory, font_size="10pt"):
    """Compile `source` in an article that loads only booktabs, check that it fits the pages, and return its text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        skip_or_fail("needs pdflatex and pdftotext, from the packages texlive-latex-recommended and poppler-utils")
    lines = [
        rf"\documentclass[{font_size}]{{article}}",
        r"\usepackage{booktabs}\begin{document}",
        source,
        r"\end{document}",
    ]
    (directory / "document.tex").write_text("\n".join(lines), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "document.tex"]
    result = subprocess.run(command, cwd=directory, capture_output=True, timeout=120)
    log = (directory / "document.log").read_text(encoding="latin-1")
    assert result.returncode == 0, log[-2000:]
    assert not re.findall(r"(?:Overfull|Float too large|Missing character).*", log)
    command = ["pdftotext", "-layout", "-enc", "UTF-8", "document.pdf", "-"]
    return subprocess.run(command, cwd=directory, capture_output=True, check=True, timeout=120).stdout.decode()
