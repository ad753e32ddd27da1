import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { debeziumRow } from "../support/records.ts";

const snapshot = Array.from({ length: 30 }, (_, id) => debeziumRow({ after: { id, v: "a" }, pos: 4, snapshot: true }));
const check = (records, ...args) => tailrace(["check", "-", "--records", "10", ...args], { input: records.join("\n") });
const holding = ({ guarantees }) => Object.fromEntries(guarantees.map(({ guarantee, holds }) => [guarantee, holds]));

test("check reads past a snapshot, and judges the producer by its changes", async () => {
  const changes = Array.from({ length: 20 }, (_, id) =>
    debeziumRow({ before: { id }, after: { v: "b" }, pos: 100 + id }),
  );
  const { records, producers } = JSON.parse((await check([...snapshot, ...changes], "--json")).stdout);
  expect([records, producers[0].snapshotRows]).toEqual([40, 30]);
  expect(holding(producers[0])).toMatchObject({ "Whole transactions": false, "Whole rows": false });
});

test("check vouches for nothing that a snapshot cannot show", async () => {
  const { stdout } = await check(snapshot);
  expect(stdout).toMatch(/All are a snapshot's.*not seen +Source order.*not seen +Whole rows/s);
});

test("check warns that DMS cuts large values short and leaves them out of before images", async () => {
  const metadata = { "record-type": "data", operation: "insert", "schema-name": "d", "table-name": "t" };
  const { stdout } = await check([JSON.stringify({ data: { id: 1 }, metadata })]);
  expect(stdout).toMatch(/LobMaxSize.*cuts it short.*out of before images/s);
});
