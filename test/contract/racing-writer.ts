// Counts up an item and an object, printing each number that it wins, until it is killed.
import { randomUUID } from "node:crypto";
import { writeSync } from "node:fs";
import { directoryItems } from "../../lib/stores/directory-items.ts";
import { directoryObjects } from "../../lib/stores/directory-objects.ts";

const items = directoryItems(`${process.argv[2]}/items`);
const objects = directoryObjects(`${process.argv[2]}/objects`);
const key = { partition: "counter", sort: "counter" };

await objects.create("counter", Buffer.from("0"));
for (;;) {
  const item = await items.get(key);
  const next = { ...key, revision: randomUUID(), body: (item?.body ?? 0) + 1 };
  if ((await items.put(next, item?.revision)) === "written") writeSync(1, `item ${next.body}\n`);

  const { body, tag } = await objects.getTagged("counter");
  const count = Number(body) + 1;
  if ((await objects.replace("counter", Buffer.from(`${count}`), tag)) === "replaced")
    writeSync(1, `object ${count}\n`);

  await objects.create(`files/${count % 50}`, Buffer.alloc(300_000, count % 50));
  await objects.delete([`files/${(count + 25) % 50}`]);
}
