"""The options of every command that reads tables."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option


@dataclass(frozen=True)
class TableArguments:
    """What settles an ambiguous CSV file or workbook."""

    delimiter: Annotated[str | None, Option(metavar="CHAR", help="What separates cells.")] = None
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="If tables are not UTF-8.")] = None
    header_row: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The header's line; 0 if there is none.")
    ] = None
    null: Annotated[str | None, Option(metavar="TEXT", help="Text that means NULL.")] = None
    text: Annotated[list[str] | None, Option(metavar="COLUMN", help="Read it as text.")] = None

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class DatabaseArguments(TableArguments):
    """The same for a command that takes a query."""

    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="The SQL's: postgres, sqlite, mysql, snowflake or bigquery."),
    ] = None
