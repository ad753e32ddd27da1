/** What no MySQL can store is refused. Counting it would roll it over into another, valid time. */
import { expect, test } from "vitest";
import { datetimeToSeconds, secondsAt, unixMsOf } from "../../lib/model/temporal.ts";
import { deliver } from "../support/either-way.ts";
import { canalRow } from "../support/records.ts";
import { CSV } from "../support/run.ts";

const IMPOSSIBLE = {
  date: ["2026-13-01", "2026-20-01", "2026-01-32"],
  datetime: [
    ...["24:00:00", "29:59:59", "30:00:00", "23:60:00", "23:59:60"].map((clock) => `2026-01-31 ${clock}`),
    ...["2026-01-31T24:00:00Z", "2026-13-01T00:00:00Z", "2026-13-01 00:00:00", "2026-01-32 00:00:00"],
  ],
  timestamp: [
    ...["24:00:00", "24:00:00+08:00", "10:00:00+08:60", "10:00:00-24:00"].map((clock) => `2026-01-31 ${clock}`),
    ...["9999-12-31T23:00:00-05:00", "0000-01-01T00:00:00+08:00"],
  ],
  time: ["839:00:00", "-999:00:00", "10:60:00"],
};
/** With a lax `sql_mode`, a server does store dates that no calendar has. */
const STORABLE = {
  date: ["2026-12-31", "2026-02-31", "2026-00-00"],
  datetime: ["2026-12-31 23:59:59", "2026-12-31T23:59:59Z", "2026-02-30 19:00:00", "0000-00-00 00:00:00"],
  timestamp: ["2026-01-31T23:59:59+14:00", "2026-01-31T00:00:00-09:30"],
  time: ["24:00:00", "799:00:00", "-838:59:59"],
};

const recordsOf = (values) =>
  Object.entries(values).flatMap(([type, list]) =>
    list.map((v, id) => canalRow({ table: type, after: { id, v }, types: { id: "int", v: type } })),
  );

test.each([CSV, "protocol=parquet", "protocol=iceberg", "protocol=canal-json"])(
  "a row with an impossible date or time is quarantined, with %s",
  async (options) => {
    const [bad, good] = [recordsOf(IMPOSSIBLE), recordsOf(STORABLE)];
    const { counts } = await deliver([...good, ...bad], options, {}, {});
    expect(counts).toMatchObject({ delivered: good.length, quarantined: bad.length });
  },
);

test.each(["2026-01-31 24:00:00", "2026-01-31 23:60:00", "2026-01-31 23:59:60", "2026-02-30 00:00:00"])(
  "%s is no count of seconds, and no commit time",
  (text) => {
    expect(datetimeToSeconds(text)).toBeUndefined();
    expect(secondsAt(Buffer.from(text), 0)).toBeUndefined();
    expect(unixMsOf(`${text.replace(" ", "T")}.000000Z`)).toBe(0);
  },
);
