import { onTestFinished, vi } from "vitest";
import { kinesis } from "../../lib/stores/aws/kinesis.ts";

/** For the current test, `answer(input, send)` stands between Tailrace and the server for one kind of command. */
export function interceptKinesis(commandName, answer) {
  const client = kinesis();
  const send = (vi.isMockFunction(client.send) ? client.send.getMockImplementation() : client.send).bind(client);
  const spy = vi.spyOn(client, "send").mockImplementation(async (command, options) => {
    if (command.constructor.name !== commandName) return send(command, options);
    return answer(command.input, (input) => send(new command.constructor(input), options));
  });
  onTestFinished(() => spy.mockRestore());
}

/** Does what PutRecords may: refuses every fourth record, and stores the others in reverse order. */
export function refuseSomeRecords() {
  const faults = { seen: 0, refused: 0 };
  interceptKinesis("PutRecordsCommand", async (input, send) => {
    const taken = input.Records.filter(() => ++faults.seen % 4 !== 0).reverse();
    faults.refused += input.Records.length - taken.length;
    const { Records } = taken.length > 0 ? await send({ ...input, Records: taken }) : { Records: [] };
    const refusal = { ErrorCode: "ProvisionedThroughputExceededException", ErrorMessage: "Rate exceeded" };
    return { Records: input.Records.map((record) => Records[taken.indexOf(record)] ?? refusal) };
  });
  return faults;
}
