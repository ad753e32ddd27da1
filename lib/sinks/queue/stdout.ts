import { ByteWriter } from "../../base/bytes.ts";
import { Stop } from "../../base/errors.ts";
import { outputIsFile, writeOutputFile } from "../../stores/standard-output.ts";
import type { Broker } from "./broker.ts";
import type { StdoutConfig } from "./config.ts";

/** Prints one line for each message. Keys and values are JSON already, and are nested as they are. */
export function stdoutBroker({ partitions }: StdoutConfig): Broker {
  // The failure is reported to the write that meets it.
  const ignore = () => {};
  process.stdout.on("error", ignore);
  const write = outputIsFile() ? writeOutputFile : writeToStream;
  return {
    partitionsOf: async () => partitions,
    async send(messages) {
      const out = new ByteWriter(1 << 16);
      for (const { topic, partition, key, value } of messages) {
        out.text(`{"topic":${JSON.stringify(topic)},"partition":${partition},"key":`);
        if (key) out.append(key);
        else out.text("null");
        out.text(',"value":');
        out.append(value);
        out.text("}\n");
      }
      await write(out.view());
    },
    async close() {
      process.stdout.off("error", ignore);
    },
  };
}

async function writeToStream(bytes: Buffer): Promise<void> {
  if (await new Promise((resolve) => process.stdout.write(bytes, resolve)))
    throw new Stop(
      "sink-refused",
      "Standard output was closed before all was written.",
      "Let its reader read to the end.",
    );
}
