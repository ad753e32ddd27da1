/** Each line of the table at the top of split.ts. */
import { expect, test } from "vitest";
import { packRow } from "../../lib/model/row.ts";
import { splitRule, WHEN_PUBLISHING } from "../../lib/transform/split.ts";

const update = {
  kind: "update",
  table: { keyCells: [0], uniqueCells: [0] },
  transaction: { commitTs: 10n, late: false, snapshot: false },
  before: packRow(["1", "a"]),
  after: packRow(["1", "b"]),
  partial: false,
};
const rekeyed = { after: packRow(["2", "a"]) };
const early = { transaction: { ...update.transaction, commitTs: 9n } };
const keyUnknown = { table: { keyCells: [], uniqueCells: [] } };
const keyless = { ...keyUnknown, keyless: true };
const [replica, files, hive] = [{ appliesRows: true }, { newRowOnly: true }, { newRowOnly: true, mergesByKey: true }];
const raw = { outputRawChangeEvent: true };

test.each([
  ["that keeps its keys", "whole", {}, files, {}],
  ["without its old row, in safe mode", "whole", { before: undefined }, {}, { safeMode: true }],
  ["with part of its new row", "whole", { ...rekeyed, partial: true }, {}, {}],
  ["in safe mode, raw or not", "split", {}, {}, { safeMode: true, ...raw }],
  ["that is stored for later, even in safe mode", "whole", rekeyed, WHEN_PUBLISHING, { safeMode: true }],
  ["below a replica's threshold", "split", early, replica, {}],
  ["that reaches a replica late", "split", { transaction: { ...update.transaction, late: true } }, replica, {}],
  ["of a key, at a replica's threshold", "whole", rekeyed, replica, {}],
  ["below the threshold, by default", "whole", early, {}, {}],
  ["below the threshold, if asked for", "split", early, {}, { splitBeforeThreshold: true }],
  ["below the threshold, if raw", "whole", early, {}, { splitBeforeThreshold: true, ...raw }],
  ["of a key", "split", rekeyed, {}, {}],
  ["of a key, if raw", "whole", rekeyed, {}, raw],
  ["of a table without a key, in a queue", "whole", keyless, {}, {}],
  ["of a table without a key, in files", "split", keyless, files, {}],
  ["of a table whose key is not known, in files", "whole", keyUnknown, files, {}],
  ["of a table whose key is not known, in a hive lake", "in-place-one-seq", keyUnknown, hive, {}],
  ["that moves to another partition, raw or not", "in-place", {}, { movesPartition: () => true }, raw],
])("an update %s is %s", (_, expected, { keyless = false, ...differences }, policy, settings) => {
  const rule = splitRule(policy, { thresholdTs: 10n, safeMode: false, ...settings });
  expect(rule.of({ ...update, ...differences }, keyless)).toBe(expected);
});
