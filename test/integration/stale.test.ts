import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { debeziumDdl, debeziumRow } from "../support/records.ts";
import { run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const create = debeziumDdl("CREATE TABLE t (id INT PRIMARY KEY, v INT)", { pos: 10 });
const insert = (pos, id, v, table = "t") => debeziumRow({ pos, table, after: { id, v } });
const tablesIn = ({ stale }) => stale.map(({ table }) => table);

/** Runs on one state, over a file that grows. */
function session() {
  const [folder, records] = [scratch(), []];
  const command = (...args) => tailrace([...args, "--state", "state"], { cwd: folder });
  return {
    command,
    status: async () => JSON.parse((await command("status", "--json")).stdout).changefeeds[0],
    run(more, { args = [], ...settings } = {}) {
      records.push(...more);
      return run(records, { folder, args: ["--state", "state", ...args], ...settings });
    },
  };
}

test("a quarantined row marks its table alone, until that is accepted", async () => {
  const { run, status, command } = session();
  const first = await run([create, insert(20, 1, "x"), insert(30, 1, 1, "u")], { args: ["--fail-on-stale"] });
  expect([first.code, tablesIn(first.counts)]).toEqual([4, ["shop.t"]]);
  expect(first.stderr).toMatch(/Stale: shop\.t, since .* in quarantine\.\n.*quarantine redrive/);
  expect((await status()).stale).toEqual(first.counts.stale);
  expect([(await command("status")).code, (await command("status", "--fail-on-stale")).code]).toEqual([0, 4]);

  expect((await command("accept", "shop.u")).stderr).toContain("no stale table matches");
  expect((await command("accept", "shop.*")).stderr).toContain("accepted shop.t");
  expect((await status()).stale).toEqual([]);
  expect((await run([])).counts.stale).toEqual([]);
  expect(tablesIn((await run([insert(40, 2, "y")])).counts)).toEqual(["shop.t"]);
});

test("a mark follows a rename, and goes when the table is emptied", async () => {
  const { run } = session();
  const renamed = await run([create, insert(20, 1, "x"), debeziumDdl("RENAME TABLE t TO u", { pos: 30 })]);
  expect(tablesIn(renamed.counts)).toEqual(["shop.u"]);
  expect((await run([debeziumDdl("TRUNCATE u", { pos: 40, table: "u" })])).counts.stale).toEqual([]);
});

test("a record that cannot be decoded marks the table that it names, until a redrive delivers it", async () => {
  const { run, command } = session();
  const refused = await run([insert(20, 1, 1), "not JSON"], { args: ["--from", "maxwell"] });
  expect(tablesIn(refused.counts)).toEqual(["shop.t"]);
  await command("quarantine", "redrive");
  expect((await run([])).counts).toMatchObject({ delivered: 1, quarantined: 1, stale: [] });
});

test("updates without before images get one warning, which stands until they have them", async () => {
  const { run, status } = session();
  const update = (pos, before) =>
    debeziumRow({ pos, before, after: { id: 1, v: pos } }).replace('"op":"c"', '"op":"u"');
  const first = await run([create, insert(20, 1, 1), update(30), update(40)]);
  expect([first.code, first.counts.stale, first.stderr.match(/without before images/g).length]).toEqual([0, [], 1]);
  expect((await run([insert(50, 2, 2)])).stderr).toContain("binlog_row_image=FULL");
  expect((await status()).warning).toContain("without before images");
  expect((await run([update(60, { id: 1, v: 40 })])).counts.warning).toBeUndefined();
});
