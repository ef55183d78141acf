// Applies a panel's transformations to the rows on stdin, and prints each column as [name, values].
const { window } = new (require("jsdom").JSDOM)("", { url: "http://localhost" });
Object.assign(globalThis, { window, document: window.document });
const grafana = require("@grafana/data");

const known = Object.values(grafana.standardTransformers);
const distinct = [...new Map(known.map((one) => [one.id, one])).values()];
grafana.standardTransformersRegistry.setInit(() => distinct.map((one) => ({ id: one.id, transformation: one })));

const { transformations, rows } = JSON.parse(require("fs").readFileSync(0, "utf8"));
grafana.transformDataFrame(transformations, [grafana.toDataFrame(rows)]).subscribe(([table]) => {
  console.log(JSON.stringify(table.fields.map((field) => [field.name, field.values])));
});
