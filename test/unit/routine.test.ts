/** Routine transactions pass admission by. It must have had nothing to say of them. */
import { afterEach, expect, test, vi } from "vitest";
import { Admission } from "../../lib/transform/admission.ts";
import { Continuity } from "../../lib/transform/continuity.ts";
import { Routine } from "../../lib/transform/routine.ts";
import { changes, createTable, FORMS, tableName } from "../bench/inputs.ts";
import { deliver, history } from "../support/either-way.ts";
import { seeded, seeds } from "../support/random.ts";
import { canalDdl } from "../support/records.ts";

const OPTIONS = "protocol=csv&include-commit-ts=true&include-seq=true";
const FORM_NAMES = ["canal-json", "debezium-schemaless", "maxwell", "dms"];
const SEEDS = 8 * Number(process.env.TAILRACE_SEEDS ?? 1);

afterEach(() => vi.restoreAllMocks());

async function watched(records, settings, job) {
  const [admit, store] = [vi.spyOn(Admission.prototype, "transaction"), vi.spyOn(Continuity.prototype, "store")];
  const result = await deliver(records, OPTIONS, settings, job);
  const seen = { admitted: admit.mock.calls.length, result: { ...result, stored: store.mock.results } };
  vi.restoreAllMocks();
  return seen;
}

/** Gives the result, and the share of its transactions that were routine. */
async function eitherWay(records, settings = {}, job = {}) {
  const quick = await watched(records, settings, job);
  vi.spyOn(Routine.prototype, "take").mockImplementation((_, start) => start);
  const ordinary = await watched(records, settings, job);
  expect(quick.result).toEqual(ordinary.result);
  return { ...quick.result, share: 1 - quick.admitted / ordinary.admitted };
}

function orders(form, rows, tables) {
  const names = Array.from({ length: tables }, (_, number) => tableName(number));
  const definitions = names.map((table) => canalDdl(createTable(table), { table }));
  return [...definitions, ...Array.from(changes({ rows, tables }), FORMS[form])];
}

/** With records that are lost, sent again, and out of turn. */
function troubled(records, random) {
  const sent = records.flatMap((record) =>
    random.chance(0.004) ? [] : random.chance(0.01) ? [record, record] : record,
  );
  for (let at = 0; at < sent.length; at++)
    if (random.chance(0.005)) sent.splice(at + random.between(1, 400), 0, ...sent.splice(at, 1));
  return sent;
}

test.each(FORM_NAMES)("nearly all of a healthy %s stream is routine", async (form) => {
  const { counts, share } = await eitherWay(orders(form, 4000, 3));
  expect(counts.delivered).toBe(4000);
  expect(share).toBeGreaterThan(0.95);
});

test.each(FORM_NAMES)("a troubled %s stream gives the same rows, counts and marks", async (form) => {
  const results = [];
  for (const seed of seeds(SEEDS / 2)) {
    const records = troubled(orders(form, 1500, 1 + (seed % 2)), seeded(seed));
    results.push(await eitherWay(records, { "max-round-bytes": 40_000 }, { shards: 1 + (seed % 3) }));
  }
  expect(Math.max(...results.map(({ share }) => share))).toBeGreaterThan(0.1);
});

test.each([
  ["as they are", {}],
  ["in small rounds", { "max-round-bytes": 9000 }],
  ["filtered", { filter: { rules: ["*.*", "!*.b"] } }],
  [
    "merged",
    { sink: { dispatchers: [{ matcher: ["*.*"], "target-schema": "all", "target-table": "{table}", merge: true }] } },
  ],
])("random histories with DDL give the same, %s", async (_, settings) => {
  const shares = [];
  for (const seed of seeds(SEEDS))
    shares.push((await eitherWay(troubled(history(seed), seeded(seed)), settings)).share);
  expect(Math.max(...shares)).toBeGreaterThan(0.1);
});
