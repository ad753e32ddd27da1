/** The records are shaped as Debezium 3.7 sends them: the snapshot's DDL is unmarked, and has its rows' position. */
import { expect, test } from "vitest";
import { modelWorld } from "../support/model-sink.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const CREATE = "CREATE TABLE `t` (\n  `id` int NOT NULL,\n  `v` text,\n  PRIMARY KEY (`id`)\n)";
const DROP = "DROP TABLE IF EXISTS `shop`.`t`";
const [EARLIER, NOW] = [START_MS - 9000, START_MS - 5000];
const timed = (sql, nanos) =>
  debeziumDdl(sql, { pos: 300, ms: NOW }).replace('"ts_ms"', `"ts_ns":${NOW}${nanos},"ts_ms"`);

test.each([
  ["the connector's times", "107818", "082948", ["begin t", "end t"]],
  ["times that the binlog could have", "107000", "082000", ["drop t", "begin t", "end t"]],
  ["one of each", "107000", "082948", ["drop t", "begin t", "end t"]],
])("a blocking snapshot's DDL, with %s, does not drop the snapshot's rows", async (_, dropNanos, createNanos, told) => {
  const rows = ["first", "last"].map((snapshot, at) =>
    debeziumRow({ pos: 300, ms: NOW, after: { id: at + 2, v: "b" }, snapshot }),
  );
  const world = await modelWorld().play(
    [debeziumDdl(CREATE, { pos: 10, ms: EARLIER }), debeziumRow({ pos: 100, ms: EARLIER, after: { id: 1, v: "a" } })],
    [timed(DROP, dropNanos), timed(CREATE, createNanos), ...rows],
  );
  expect([world.rows(), world.boundaries, world.stale]).toEqual([["2 b", "3 b"], told, []]);
});
