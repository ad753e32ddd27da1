import { parse } from "csv-parse/sync";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter } from "../../lib/base/bytes.ts";
import { csvEncoders } from "../../lib/codecs/csv/encoder.ts";
import { csvRecords } from "../../lib/codecs/csv/reader.ts";
import { packRow } from "../../lib/model/row.ts";
import { tableVersion } from "../../lib/schema/events.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { awkwardText, holds, orRefused } from "../support/property.ts";

const DIALECTS = [
  {},
  { delimiter: "||", quote: "'", null: "" },
  { delimiter: "\t", terminator: "\n" },
  { delimiter: "é", terminator: "#;" },
  { quote: "" },
  { quote: "", delimiter: "|,|" },
];
const sinkOf = (options) => changefeedFromOptions("f", "file:///lake?protocol=csv", options).sink;
const columns = ["int", "varchar", "text"].map((name) => ({ name, type: { name }, nullable: true }));
const table = tableVersion({ database: "d", name: "t", columns, primaryKey: [], indexes: [] }, 0n);
const rows = fc.array(fc.tuple(fc.option(fc.integer().map(String)), fc.option(awkwardText), fc.option(awkwardText)));

function written(all, { csv, terminator }) {
  const [encoder, out] = [csvEncoders(csv, terminator)(table), new ByteWriter(1)];
  for (const row of all) encoder.row({ kind: "insert", after: packRow(row) }, 0, out);
  return out.view().toString();
}

test.each(DIALECTS)("any rows are read back as they were written with %j", (options) => {
  const sink = sinkOf(options);
  const { delimiter, quote, nullMarker } = sink.csv;
  const cast = (value, { quoting }) => (value === nullMarker && !quoting ? null : value);
  return holds(
    [rows],
    (all) => {
      const [text, expected] = [written(all, sink), all.map((row) => ["I", "t", "d", ...row])];
      expect([...csvRecords(text, { ...sink.csv, terminator: sink.terminator })]).toEqual(expected);
      // csv-parse takes a NUL after a quote for the end of the field.
      if (quote && !text.includes("\0"))
        expect(parse(text, { delimiter, quote, escape: quote, record_delimiter: sink.terminator, cast })).toEqual(
          expected,
        );
    },
    200,
  );
});

test("any text is refused, or read as another CSV reader reads it", () => {
  const { csv } = sinkOf({});
  const options = { record_delimiter: ["\r\n", "\n"], relax_column_count: true, skip_empty_lines: true };
  return holds(
    [fc.string({ unit: fc.constantFrom(...'a,"\r\n', '""', '","'), maxLength: 14 })],
    (text) => {
      const ours = orRefused(() => [...csvRecords(text, { ...csv, terminator: "\r\n" })], "SyntaxError");
      if (ours === "SyntaxError") expect(() => parse(text, options)).toThrow();
      else expect(ours).toEqual(parse(text, options));
    },
    3000,
  );
});
