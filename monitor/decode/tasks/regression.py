from monitor.columns import Column, Rows
from monitor.decode.cells import Cells
from monitor.decode.tasks.base import Task


class Regression(Task):
    def predictions(self, cells: dict[str, Cells]) -> Rows:
        given = cells.get(self.model.fields.prediction)
        return {"prediction": given.numbers()} if given else {}

    def outcomes(self, cells: Cells) -> Column:
        return cells.numbers()
