import type { Command } from "commander";
import { packAggregates } from "../../sources/kpl.ts";
import { withAwsOptions } from "../deployment.ts";
import { readRecords, totalBytes } from "../input.ts";
import { progressBar } from "../progress.ts";
import { say } from "../runtime.ts";
import { counted } from "../tables.ts";

interface Flags {
  readonly stream: string;
  readonly partitionKey: string;
  readonly aggregate?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(program.command("send").description("put files of records on a Kinesis stream, in order"))
    .argument("<file...>", "files of records, or - for standard input")
    .requiredOption("--stream <name>", "the stream's name or ARN")
    .option("--partition-key <key>", "the one key that keeps them on one shard", "tailrace")
    .option("--aggregate", "pack them as the KPL does, which is far quicker than a request for each")
    .action(send);
}

async function send(paths: string[], { stream, partitionKey, aggregate }: Flags): Promise<void> {
  const total = totalBytes(paths);
  const [{ describeStream }, { putInOrder }] = await Promise.all([
    import("../../stores/aws/kinesis.ts"),
    import("../../stores/aws/kinesis-put.ts"),
  ]);
  const maxBytes = (await describeStream(stream)).maxRecordBytes - Buffer.byteLength(partitionKey);
  const bar = progressBar("Sending", total);
  let count = 0;
  try {
    for (const path of paths) {
      for await (const records of readRecords(path)) {
        const oversized = records.find(({ data }) => data.length > maxBytes);
        const fitting = records.slice(0, oversized && records.indexOf(oversized)).map(({ data }) => data);
        for (const data of aggregate ? packAggregates(fitting, { partitionKey }) : fitting) {
          await putInOrder(stream, [{ partitionKey, data }]);
          bar.add(data.length);
        }
        count += fitting.length;
        if (oversized)
          throw new Error(
            `${path}, line ${oversized.line}: the record is larger than the stream takes. Those before it were sent.`,
          );
      }
    }
  } finally {
    bar.stop();
  }
  say(`Sent ${counted(count, "record")} to ${stream}.`);
}
