/** Each fixture is the `--state` that a release left after the first nine records of the shop example. Never remake one. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalRow } from "../support/records.ts";
import { run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

describe.each(["release-0.1"])("what %s stored", (release) => {
  const sink = "stdout://?protocol=canal-json";
  const rowsIn = ({ messages }) =>
    messages.flatMap(({ value: { type, data } }) => (data ? `${type} ${data[0].id}` : []));
  function copied() {
    const state = join(scratch(), "state");
    cpSync(join(import.meta.dirname, "../fixtures", release), state, { recursive: true });
    return ["--state", state];
  }

  test("is carried on from", async () => {
    const result = await run([canalRow({ after: { id: 7 }, ms: Date.UTC(2026, 5) })], { sink, args: copied() });
    expect([rowsIn(result), result.counts], result.stderr).toMatchObject([["INSERT 7"], { records: 10, delivered: 7 }]);
  });

  test("is replayed whole", async () => {
    const args = copied();
    for (const command of [["pause"], ["resume", "--from", "1"]]) await tailrace([...command, ...args]);
    expect(rowsIn(await run([], { sink, args }))).toEqual([
      ...["INSERT 1", "INSERT 18446744073709551615", "INSERT 1", "INSERT 2"],
      ...["DELETE 1", "DELETE 2", "INSERT 2", "INSERT 1"],
    ]);
  });
});
