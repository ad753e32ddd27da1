/** What AWS would refuse, or bill, or do unasked, though an emulator does not. */
import { Annotations, Match } from "aws-cdk-lib/assertions";
import { expect, test } from "vitest";
import { synthesize } from "../support/synth.ts";

const deployment = (source, count = 1) =>
  `[source]\n${source}\n${Array.from({ length: count }, (_, at) => `[changefeeds.f${at}]\nsink-uri = "s3://mine/${at}?protocol=csv"`).join("\n")}`;
const warnings = ({ stack }) =>
  Annotations.fromStack(stack)
    .findWarning("*", Match.anyValue())
    .flatMap(({ entry }) => /\[ack: tailrace:(.*)\]/.exec(entry.data)?.[1] ?? []);

test("stream consumers are created one at a time, and no more are asked for than a stream allows", () => {
  const { template } = synthesize(deployment("shards = 1\nenhanced-fan-out = true", 7));
  const consumers = Object.entries(template.findResources("AWS::Kinesis::StreamConsumer"));
  expect(consumers).toHaveLength(8);
  expect(consumers.map(([, { DependsOn }]) => DependsOn)).toEqual([
    undefined,
    ...consumers.slice(0, -1).map(([id]) => [id]),
  ]);
  expect(() => synthesize(deployment("shards = 1", 21))).toThrow("at most 20 changefeeds");
});

test("an alarm that a new deployment would set off warms up, from when its function can run", () => {
  const { template } = synthesize(deployment("shards = 1"));
  const mappings = Object.keys(template.findResources("AWS::Lambda::EventSourceMapping"));
  const alarms = Object.values(template.findResources("AWS::CloudWatch::Alarm")).filter(
    ({ Properties }) => Properties.TreatMissingData === "breaching" || Properties.MetricName === "IteratorAge",
  );
  expect(alarms).toMatchObject(
    mappings.map((mapping) => ({
      DependsOn: expect.arrayContaining([mapping]),
      Properties: { WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 30 } },
    })),
  );
});

test("a stream that is on-demand unasked stays so, with a warning that saying so ends", () => {
  const [unset, chosen] = ["", 'shards = "on-demand"'].map((source) => synthesize(deployment(source)));
  expect([warnings(unset), warnings(chosen)]).toEqual([["on-demand-stream"], []]);
  expect(chosen.template.toJSON()).toEqual(unset.template.toJSON());
  unset.template.hasResourceProperties("AWS::Kinesis::Stream", { StreamModeDetails: { StreamMode: "ON_DEMAND" } });
  expect(() => synthesize(deployment('shards = "many"'))).toThrow('or "on-demand"');
});

test.each([
  ['enhanced-fan-out = true\nformat = "maxwell"', ["fan-out-aggregates"]],
  ["enhanced-fan-out = true", ["fan-out-aggregates"]],
  ['enhanced-fan-out = true\nformat = "dms"', []],
  ['format = "maxwell"', []],
])("fan-out is warned of where records may be aggregates: %j", (source, expected) => {
  expect(warnings(synthesize(deployment(`stream = "mine"\n${source}`)))).toEqual(expected);
});
