import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { captured } from "../support/fixtures.ts";
import { modelWorld } from "../support/model-sink.ts";
import { holds } from "../support/property.ts";
import { seeded } from "../support/random.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const schemaSql = `USE shop; CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9));
  CREATE TABLE u (id INT PRIMARY KEY, v VARCHAR(9)); CREATE TABLE bag (id INT, v VARCHAR(9))`;
const world = () => modelWorld({ source: { schemaSql } });
const play = (...parts) => world().play(...parts);
const image = (text) => (text ? { id: Number(text.split(" ")[0]), v: text.split(" ")[1] } : null);
const [OLD, NEW] = ["1", "2"].map((digit) => `${digit.repeat(8)}-0000-0000-0000-${digit.repeat(12)}`);
const MS = START_MS - 60_000;

/** `step` counts through the transaction from 0. Without it, Debezium has no transaction metadata. */
function debezium(before, after, { step, tableStep = step, sentUs = MS * 1000, gtid = `${OLD}:1`, ...place }) {
  const record = JSON.parse(debeziumRow({ before: image(before), after: image(after), ms: MS, gtid, ...place }));
  const transaction =
    step === undefined ? null : { id: gtid, total_order: step + 1, data_collection_order: tableStep + 1 };
  return JSON.stringify({ ...record, transaction, ts_us: sentUs });
}

function maxwell(before, after, { step, last, pos, file = 1, server = 1, table = "t", gtid, xid = 1, ms = MS }) {
  const type = before ? (after ? "update" : "delete") : "insert";
  const place = { position: `binlog.00000${file}:${pos}`, server_id: server, xid, gtid };
  const count = last || step === undefined ? { commit: true } : { xoffset: step };
  const images = { data: image(after ?? before), ...(before && after && { old: image(before) }) };
  return JSON.stringify({ database: "shop", table, type, ts: Math.floor(ms / 1000), ...place, ...count, ...images });
}

function dms(after, step, previous = step - 1) {
  const id = 2 ** 32 + 100;
  const metadata = {
    ...{ "record-type": "data", operation: "insert", "schema-name": "shop", "table-name": "t" },
    ...{ "transaction-id": id, "transaction-record-id": step },
    ...{ "prev-transaction-id": previous > 0 ? id : id - 50, "prev-transaction-record-id": previous || 7 },
  };
  return JSON.stringify({ data: image(after), metadata });
}

describe.each(["debezium-quirks", "debezium-quirks-bare"])("the real %s", (name) => {
  const expected = {
    odd: ["1 0 0000-00-00 00:00:00 a\\b x\\y,z", "2 1901 1970-01-01 00:00:01 c,d z", "3  0000-00-00 00:00:00 it's "],
    keyed: ["2 again", "3 b", "4 a", "9 last"],
    keyless: ["twice", "twice"],
  };

  test("gives the source's rows and no mark, however it is shuffled over shards and resent", () =>
    holds(
      [fc.nat()],
      async (seed) => {
        const [random, run, records] = [seeded(seed), modelWorld(), captured(name)];
        const sent = random.shuffled([...records, ...records.filter(() => random.chance(0.3))]);
        for (const record of sent) await run.send([record], random.pick(["a", "b", "c"]));
        await run.deliver();
        await run.play(records);
        for (const [table, rows] of Object.entries(expected)) expect(run.rows(table)).toEqual(rows);
        expect(run.stale).toEqual([]);
      },
      8,
    ));
});

describe("a compressed transaction", () => {
  /** Statements of up to three rows, on a table with a key and one without. */
  function transactionOf(random, isCounted) {
    const state = { t: [], bag: [] };
    const records = [];
    const tableSteps = { t: 0, bag: 0 };
    for (let statement = random.between(2, 6); statement > 0; statement--) {
      const table = random.pick(["t", "t", "bag"]);
      const kind = random.pick(["insert", "insert", "update", "delete"]);
      let row = 0;
      for (const id of [1, 2, 3].filter(() => random.chance(0.6))) {
        const before = kind === "insert" ? undefined : state[table].find((text) => text.startsWith(id));
        const after = kind === "delete" ? undefined : `${id} ${random.pick(["a", "b"])}`;
        const isTaken = table === "t" && state.t.some((text) => text.startsWith(id));
        if (kind === "insert" ? isTaken : !before || before === after) continue;
        if (before) state[table].splice(state[table].indexOf(before), 1);
        if (after) state[table].push(after);
        const count = isCounted && { step: records.length, tableStep: tableSteps[table]++ };
        const sentUs = MS * 1000 + 1 + records.length * 7;
        records.push(debezium(before, after, { table, pos: 100, row: row++, sentUs, ...count }));
      }
    }
    return { records, t: state.t.sort(), bag: state.bag.sort() };
  }

  test.each([true, false])("that comes within settle is right and unmarked (counted: %s)", (isCounted) =>
    holds(
      [fc.nat()],
      async (seed) => {
        const [random, run] = [seeded(seed), world()];
        const { records, t, bag } = transactionOf(random, isCounted);
        for (const record of random.shuffled([...records, ...records.filter(() => random.chance(0.3))])) {
          await run.send([record], random.pick(["a", "b"]));
          if (random.chance(0.2)) await run.deliver(1);
        }
        await run.deliver();
        expect([run.rows(), run.rows("bag"), run.stale]).toEqual([t, bag, []]);
      },
      60,
    ),
  );

  test.each([true, false])("that is spread over rounds is right or marked (counted: %s)", (isCounted) =>
    holds(
      [fc.nat()],
      async (seed) => {
        const random = seeded(seed);
        const { records, t } = transactionOf(random, isCounted);
        // Without a count, a change that is made twice and overtaken by later ones passes for a resend.
        const hasRepeats = new Set(records.map((record) => record.replace(/"ts_us":\d+/, ""))).size < records.length;
        const sent = random.chance(0.5) && !hasRepeats ? random.shuffled(records) : records;
        const cut = random.below(sent.length + 1);
        const run = await play(sent.slice(0, cut), sent.slice(cut));
        if (isCounted) expect([run.rows(), run.stale.filter((mark) => mark.startsWith("shop.t"))]).toEqual([t, []]);
        else if (!run.stale.some((mark) => mark.startsWith("shop.t"))) expect(run.rows()).toEqual(t);
      },
      150,
    ),
  );

  const uncounted = (steps, stampOf, more) =>
    steps.map(([before, after], at) => debezium(before, after, { pos: 100, sentUs: MS * 1000 + stampOf(at), ...more }));
  const STEPS = [
    [null, "1 a"],
    ["1 a", "1 b"],
    [null, "2 a"],
  ];

  test("without a count, a replay is removed where there is a key, and marked where there is none", async () => {
    const twice = (more) => [1, 9_000_001].flatMap((start) => uncounted(STEPS, (at) => start + at, more));
    const [keyed, keyless] = [await play(twice()), await play(twice({ table: "bag" }))];
    expect([keyed.rows(), keyed.counts.duplicates, keyed.stale]).toEqual([["1 b", "2 a"], 3, []]);
    expect([keyless.rows("bag"), keyless.stale]).toEqual([["1 b", "2 a"], ["shop.bag gap"]]);
  });

  test("without a count, changes to one key that were sent at one instant are marked", async () => {
    const run = await play(uncounted(STEPS, () => 0));
    expect([run.rows(), run.stale]).toEqual([["1 b", "2 a"], ["shop.t gap"]]);
  });

  test("a replay of plain key changes is none, even if it brings a record that was lost", async () => {
    const shift = (start) => [
      debezium("1 a", null, { pos: 200, row: 0, sentUs: start + 1 }),
      debezium(null, "0 a", { pos: 200, row: 0, sentUs: start + 2 }),
    ];
    const run = await play([debezium(null, "1 a", { pos: 100 }), shift(MS * 1000)[1], ...shift(MS * 1000 + 9e6)]);
    expect([run.rows(), run.stale]).toEqual([["0 a"], []]);
  });

  test("a resend is known after the producer has begun to count", async () => {
    const rows = (step) => [0, 1].map((at) => debezium(null, `${at} a`, { table: "bag", pos: 100 + at, ...step(at) }));
    const later = debezium(null, "5 a", { pos: 200, gtid: `${OLD}:2` });
    const run = await play(
      [...rows(() => ({})), later],
      rows((step) => ({ step })),
    );
    expect(run.rows("bag")).toEqual(["0 a", "1 a"]);
  });
});

const GTIDS = { MySQL: (number) => `${OLD}:${number}`, MariaDB: (number, server) => `0-${server}-${number}` };

describe.each(Object.entries({ debezium, maxwell }).flatMap((one) => Object.keys(GTIDS).map((kind) => [kind, ...one])))(
  "a failover of %s under %s",
  (kind, _, change) => {
    const row = (number, file, server = 1) =>
      change(null, `${number} a`, { table: "bag", file, pos: number * 10, server, gtid: GTIDS[kind](number, server) });
    const before = [row(1, 7), row(2, 7)];

    test.each([
      ["in one round", [[...before, row(3, 2), row(4, 2)]]],
      ["across rounds, with resends", [before, [row(3, 2)], [row(4, 2), row(3, 2)]]],
      ["with disorder", [[row(2, 7), row(1, 7), row(4, 2), row(3, 2)]]],
      ["twice", [[...before, row(3, 5), row(4, 2)]]],
    ])("goes on by itself from the next GTID, %s", async (_, parts) => {
      const run = await play(...parts);
      expect([run.delivery.outcome, run.rows("bag"), run.stale]).toEqual(["idle", ["1 a", "2 a", "3 a", "4 a"], []]);
      expect(run.delivery.state.epoch).toBeGreaterThan(0);
    });

    test.each([
      ["a transaction is skipped", [row(4, 2)], 2],
      ["a transaction is repeated", [row(2, 2), row(3, 2)], 2],
      ["it is repeated at a higher position", [row(2, 9), row(3, 9)], 2],
      ["the old server's record follows the new one's", [row(3, 2), row(2, 7)], 3],
      ["the old server's last change is overtaken by the new one's first", [row(4, 2), row(3, 7)], 3],
      ["older ones are repeated in a later file", [row(1, 9), row(2, 9)], 2],
    ])("stops where %s", async (_, after, delivered) => {
      const run = await play(before, after);
      expect([run.delivery.state.stop?.code, run.rows("bag").length]).toEqual(["position-reset", delivered]);
    });
  },
);

describe("GTIDs", () => {
  const row = (gtid, file, pos, more) => debezium(null, `${pos} a`, { gtid, file, pos, ...more });

  test("of the new server's own prove nothing about the old one's last transactions", async () => {
    const run = await play([row(`${OLD}:5`, 7, 900)], [row(`${NEW}:1`, 2, 100, { server: 2 })]);
    expect(run.delivery.state.stop.code).toBe("position-reset");
    await resume(run.storage, "f", { newEpoch: true });
    await run.deliver();
    expect([run.rows(), run.stale]).toEqual([["100 a", "900 a"], expect.arrayContaining(["shop.t epoch"])]);
  });

  test("that a replica has logged out of order are no failover, even when they are resent", async () => {
    const records = [2, 1, 4, 3].map((number, at) => row(`${OLD}:${number}`, 1, 100 + at));
    const run = await play([records[0], records[1], records[3], records[2]], records);
    expect([run.delivery.outcome, run.delivery.state.epoch, run.rows().length]).toEqual(["idle", 0, 4]);
  });
});

describe.each([
  ["Debezium", debezium, (step) => ({ step })],
  ["Debezium without a count", debezium, (step) => ({ sentUs: MS * 1000 + step + 1 })],
  ["Maxwell", maxwell, (step) => ({ step, last: step === 3 })],
])("offsets that wrap at 4 GiB under %s", (_, change, count) => {
  const offsets = [1e9, 2 ** 32 - 500, 300, 900];
  const values = [null, "1 a", "1 b", "1 c", "1 d"];
  const huge = offsets.map((pos, step) => change(values[step], values[step + 1], { pos, ...count(step) }));
  const next = change(null, "2 a", { file: 2, pos: 400, xid: 2, gtid: `${OLD}:2` });

  test("keep their order in any order of arrival, also when they are held and resent", () =>
    holds(
      [fc.nat()],
      async (seed) => {
        const [random, run] = [seeded(seed), world()];
        for (const record of random.shuffled([...huge, next])) {
          await run.send([record], random.pick(["a", "b"]));
          if (random.chance(0.4)) await run.deliver(1);
        }
        await run.deliver();
        await run.play(huge);
        expect([run.rows(), run.counts.delivered, run.stale]).toEqual([["1 d", "2 a"], 5, []]);
      },
      20,
    ));

  test("keep their order in each of two files that are read together, wherever the rounds end", () => {
    const later = ["1 d", "1 e", "1 f", "1 g", "1 h"];
    const place = { file: 2, xid: 2, gtid: `${OLD}:2` };
    const second = offsets.map((pos, step) => change(later[step], later[step + 1], { pos, ...place, ...count(step) }));
    return holds(
      [fc.array(fc.constantFrom(undefined, undefined, 1, 2000, 4000, 10_000), { minLength: 8, maxLength: 8 })],
      async (waitsMs) => {
        const run = world();
        for (const [at, record] of [...huge, ...second].entries()) {
          await run.send([record], at % 2 ? "a" : "b");
          if (waitsMs[at]) await run.deliver(waitsMs[at]);
          const versions = [...values, ...later.slice(1)].slice(1, at + 2);
          if (run.counts?.delivered) expect(run.rows()).toEqual([versions[run.counts.delivered - 1]]);
        }
        await run.deliver();
        expect([run.rows(), run.counts.delivered, run.stale]).toEqual([["1 h"], 8, []]);
      },
      30,
    );
  });

  test("keep their order across a pause, and mark a table whose change comes late", async () => {
    const paused = await play(huge.slice(0, 2), [huge[2]], [huge[3], next]);
    expect([paused.rows(), paused.stale]).toEqual([["1 d", "2 a"], []]);
    const late = await play([huge[0], huge[1], huge[3], next], [huge[2]]);
    expect(late.stale.join()).toMatch(/shop.t .*gap/);
  });

  test("mark a table whose only change past the wrap comes once its file has been left behind", async () => {
    const [first, second] = [0, 1].map((step) =>
      change(null, `${step} a`, { table: "u", file: 2 + step, pos: 400, xid: 2 + step, gtid: `${OLD}:${2 + step}` }),
    );
    const run = await play(huge.slice(0, 2), [first], [second], [huge[2]]);
    expect(run.stale.join()).toMatch(/shop.t .*gap/);
  });

  test("mark a table whose change from before the wrap comes once another file has passed 2 GiB", async () => {
    const [first, second] = [0, 1].map((step) =>
      change(null, `${step} a`, { table: "u", file: 2 + step, pos: 3e9, xid: 2 + step, gtid: `${OLD}:${2 + step}` }),
    );
    const run = await play(huge.slice(1), [first], [second], [huge[0]]);
    expect(run.stale.join()).toMatch(/shop.t .*gap/);
  });
});

describe.each([
  ["stays below 4 GiB", [1e6, 5e8, 3e9, 3.5e9]],
  ["wraps", [1e6, 5e8, 4e9, 300, 6e8]],
])("a restart within an uncounted transaction that spans over 2 GiB and %s", (_, offsets) => {
  const values = [null, ...offsets.map((_, step) => `1 v${step}`)];
  const steps = [...offsets.keys()];

  test("brings no earlier row back", () =>
    holds(
      [fc.nat()],
      async (seed) => {
        const [random, run] = [seeded(seed), world()];
        const stop = random.between(1, steps.length);
        const sent = [...steps.slice(0, stop), ...steps.slice(random.below(stop))];
        for (const [at, step] of sent.entries()) {
          const sentUs = MS * 1000 + at + 1 + (at < stop ? 0 : 9e6);
          const record = debezium(values[step], values[step + 1], { pos: offsets[step], sentUs });
          await run.send([record], random.pick(["a", "b"]));
          if (random.chance(0.5)) await run.deliver(random.pick([1, 3000, 10_000]));
        }
        await run.deliver();
        expect([run.rows(), run.counts.delivered, run.stale]).toEqual([[values.at(-1)], steps.length, []]);
      },
      40,
    ));
});

describe("without GTIDs, a transaction that is stamped later than a huge one in its file", () => {
  const small = maxwell(null, "1 a", { pos: 5000, xid: 2, ms: MS + 30_000 });
  const huge = maxwell("1 a", "1 b", { pos: 3e9 });

  /** One round reads them all. */
  async function readTogether(pauseMs, ...records) {
    const run = world();
    for (const record of records) {
      await run.send([record]);
      run.nowMs += pauseMs;
    }
    await run.deliver();
    return [run.rows(), run.stale];
  }

  test("stays ahead of it if it came well before, also when it is resent", async () => {
    expect(await readTogether(20_000, small, huge)).toEqual([["1 b"], []]);
    expect(await readTogether(20_000, small, huge, small)).toEqual([["1 b"], []]);
  });

  test("is no later for the milliseconds that only a statement has", async () => {
    const place = { position: "binlog.000001:5000", server_id: 1 };
    const truncate = { type: "table-alter", database: "shop", table: "t", ts: MS + 500, sql: "TRUNCATE t", ...place };
    expect(await readTogether(1, maxwell(null, "1 b", { pos: 3e9 }), JSON.stringify(truncate))).toEqual([["1 b"], []]);
  });

  test("marks its table where only its arrival could place it", async () => {
    expect(await readTogether(1, small, huge)).toEqual([["1 b"], ["shop.t gap"]]);
    expect(await readTogether(1, huge, small)).toEqual([["1 a"], ["shop.t gap"]]);
  });

  test("is placed by the time of its sending, where it has one", async () => {
    const huge = debezium("1 a", "1 b", { pos: 3e9, gtid: "1:1" });
    const other = (before, after, laterUs) =>
      debezium(before, after, { pos: 5000, gtid: "1:2", ms: MS + 30_000, sentUs: MS * 1000 + laterUs });
    expect(await readTogether(1, huge, other(null, "1 a", -1))).toEqual([["1 b"], []]);
    expect(await readTogether(1, other("1 b", "1 c", 1), huge)).toEqual([["1 c"], []]);
  });
});

test("a wrap is followed though the next server's file of that number is read with it", async () => {
  const old = [4e9, 1.5e9].map((pos, step) =>
    debezium(step ? "1 a" : null, step ? "1 b" : "1 a", { file: 2, pos, step, gtid: `${OLD}:1` }),
  );
  const next = [400, 4.1e9].map((pos, at) =>
    debezium(null, `${2 + at} a`, { file: 1 + at, pos, step: 0, server: 2, gtid: `${OLD}:${2 + at}` }),
  );
  const run = await play([...old, ...next]);
  await run.deliver();
  expect([run.rows(), run.stale]).toEqual([["1 b", "2 a", "3 a"], []]);
});

describe("a change past a wrap that has gone out", () => {
  const brink = debezium(null, "1 a", { table: "u", pos: 4e9, step: 0 });
  const past = debezium(null, "1 new", { pos: 300, step: 1, tableStep: 0 });

  test("marks its table if an older TRUNCATE follows it", async () => {
    const run = await play([brink, past], [debeziumDdl("TRUNCATE t", { pos: 5000, ms: MS - 1000 })]);
    expect(run.stale).toEqual(["shop.t gap"]);
  });

  test("marks its table if an older snapshot follows it", async () => {
    const read = debeziumRow({ after: image("1 old"), pos: 5000, ms: MS - 1000, server: 0, snapshot: "last" });
    expect((await play([brink, past], [read])).stale.join()).toMatch(/shop.t .*gap/);
  });
});

describe("a gap in a transaction", () => {
  const FORMS = {
    Maxwell: (step) => maxwell(null, `${step} a`, { pos: 100, step, last: step === 4 }),
    Debezium: (step) => debezium(null, `${step} a`, { pos: 100, row: step, step }),
    DMS: (step) => dms(`${step} a`, step + 1),
  };

  describe.each(Object.entries(FORMS))("from %s", (_, row) => {
    test.each([[[0, 2, 3, 4]], [[1, 2, 3, 4]], [[0, 3, 4]]])("marks its table: %j", async (steps) => {
      expect((await play(steps.map(row))).stale).toEqual(["shop.t incomplete"]);
    });

    test("is seen between two rounds, and stays until all of it has come", async () => {
      const run = await play([row(0)], [row(3), row(4)], [row(2), row(2)]);
      expect(run.stale).toEqual(["shop.t incomplete"]);
      expect((await run.play([row(1)])).stale).toEqual([]);
    });

    test("is not left behind by disorder, pauses or resends", () =>
      holds(
        [fc.nat()],
        async (seed) => {
          const [random, run] = [seeded(seed), world()];
          for (const step of random.shuffled([0, 1, 2, 3, 4, random.below(5), random.below(5)])) {
            await run.send([row(step)], random.pick(["a", "b"]));
            if (random.chance(0.4)) await run.deliver();
          }
          await run.deliver();
          expect([run.rows().length, run.stale]).toEqual([5, []]);
        },
        25,
      ));
  });

  test("shows in Maxwell's missing commit row, once another transaction follows", async () => {
    const run = await play([0, 1].map(FORMS.Maxwell));
    expect(run.stale).toEqual([]);
    await run.play([maxwell(null, "9 a", { table: "u", pos: 200, xid: 2 })]);
    expect(run.stale).toEqual(["shop.t incomplete"]);
    expect((await run.play([2, 3, 4].map(FORMS.Maxwell))).stale).toEqual([]);
  });

  test("is not proved by DMS's record ids alone", async () => {
    expect((await play([dms("1 a", 2, 0), dms("2 a", 5, 2)])).stale).toEqual([]);
  });

  const row = (table, step, tableStep) => debezium(null, `${step} a`, { table, pos: 100 + step, step, tableStep });

  test("marks just the table whose own count skips", async () => {
    expect((await play([row("t", 0, 0), row("u", 1, 0), row("u", 3, 2)])).stale).toEqual(["shop.u incomplete"]);
  });

  test("is none in a stream for one table, and marks the transaction's tables in a stream for several", async () => {
    expect((await play([row("t", 0, 0), row("t", 2, 1)])).stale).toEqual([]);
    expect((await play([row("t", 0, 0), row("u", 2, 0)])).stale).toEqual(["shop.t incomplete", "shop.u incomplete"]);
  });
});

test.each(["debezium", "debezium-schemaless", "maxwell"])("the real %s, with its restart, has no gap", async (name) => {
  const records = captured(name);
  const run = await modelWorld().play(records.slice(0, 500), records.slice(500));
  expect([run.counts.duplicates > 0, run.stale.filter((mark) => /gap|incomplete/.test(mark))]).toEqual([true, []]);
});

test("a bootstrap whose row has overtaken the end of the one before removes no rows", async () => {
  const part = (type, second, row) =>
    JSON.stringify({
      database: "shop",
      table: "t",
      type: `bootstrap-${type}`,
      ts: MS / 1000 + second,
      data: image(row) ?? {},
    });
  const first = [part("start", 0), part("insert", 0, "1 a"), part("insert", 1, "1 a"), part("complete", 0)];
  const run = await play(first, [part("start", 1)], [part("complete", 1)]);
  expect([run.rows(), run.stale]).toEqual([["1 a"], ["shop.t load"]]);
});

test("a snapshot in disorder is whole, though one an hour before at its position had a straggler", async () => {
  const parts = (ms, ...rows) =>
    ["first", "true", "last"].map((snapshot, at) => {
      const record = debeziumRow({ after: image(rows[at]), pos: 500, ms, server: 0, snapshot });
      return JSON.stringify({ ...JSON.parse(record), ts_us: ms * 1000 + at + 1 });
    });
  const [earlier, later] = [parts(MS, "1 a", "2 a", "3 a"), parts(MS + 3_600_000, "1 a", "2 a", "4 a")];
  const run = await play([earlier[0], earlier[2], earlier[1]]);
  run.nowMs += 3_600_000;
  await run.play([later[1], later[0], later[2]]);
  expect([run.rows(), run.stale]).toEqual([["1 a", "2 a", "4 a"], []]);
});
