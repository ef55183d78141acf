"""What a reader has chosen to see. All of it is in the address, so that a reload or a link shows the same."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec

from monitor.errors import UserError
from monitor.windows.segments import Segment


class View(msgspec.Struct, frozen=True, omit_defaults=True):
    model: str = ""
    window: str = ""
    range: str = ""  # of time, in the charts
    field: str = ""
    segment: str = ""
    search: str = ""  # among the segments
    sort: str = ""  # a column of the segments, after a `-` for the largest first
    page: Annotated[int, msgspec.Meta(ge=1)] = 1  # of the segments

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "View":
        try:
            view = msgspec.convert(dict(query), cls, strict=False)
        except msgspec.ValidationError:
            raise UserError("page: expected a whole number from 1") from None
        if bool(view.field) != bool(view.segment):
            raise UserError("`field` and `segment` go together, as in field=city&segment=Oslo")
        return view

    @property
    def chosen_segment(self) -> Segment:
        return Segment(self.field, self.segment)

    def but(self, **changes: Any) -> "View":
        return msgspec.structs.replace(self, **changes)

    def link(self, **changes: Any) -> str:
        """The address of this view with some changes, relative to the status page."""
        return "?" + urlencode(msgspec.to_builtins(self.but(**changes)))
