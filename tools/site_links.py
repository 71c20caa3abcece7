"""A MkDocs hook that gives a page to each file outside docs/ that the manual links to.

So the same relative links work on GitHub and in the site, which needs no address of the repository.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def address(path: Path) -> Path:
    """Within the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS)
    name = path.relative_to(ROOT).as_posix()
    return Path("repository", name if path.suffix == ".md" else name.replace(".", "_") + ".md")


def markdown_of(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    if path.is_dir():
        text = "\n".join(sorted(each.name for each in path.iterdir()))
    else:
        text = path.read_text(encoding="utf-8")
    return f"# {path.relative_to(ROOT).as_posix()}\n\n````{path.suffix[1:]}\n{text}\n````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = sorted(DOCS.glob("*.md"))
    for page in pages:  # which grows as links are found

        def relink(link: re.Match[str], page: Path = page) -> str:
            target = (page.parent / link[0]).resolve()
            if target.exists() and not target.is_relative_to(DOCS) and target not in pages:
                pages.append(target)
            return Path(os.path.relpath(address(target), address(page).parent)).as_posix()

        text, uri = markdown_of(page), address(page).as_posix()
        if page.suffix == ".md":
            text = LINK.sub(relink, text)
        if page.is_relative_to(DOCS):
            files.src_uris[uri].content_string = text
        else:
            files.append(File.generated(config, uri, content=text))
    return files
