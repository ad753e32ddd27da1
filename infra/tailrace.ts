import { Annotations, CfnOutput, Duration, Size, Stack } from "aws-cdk-lib";
import type { Alarm, Dashboard } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { KinesisStream } from "aws-cdk-lib/aws-events-targets";
import type { IStream } from "aws-cdk-lib/aws-kinesis";
import { type Code, type Function as LambdaFunction, StartingPosition } from "aws-cdk-lib/aws-lambda";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import { Construct } from "constructs";
import type { ChangefeedConfig, DeploymentConfig } from "../lib/config/config.ts";
import { LOCATOR_FORMAT, LOCATOR_OUTPUT, type Locator, VARIABLES } from "../lib/config/deployed.ts";
import { refuse, within } from "../lib/config/refuse.ts";
import { sourceFromOptions } from "../lib/config/source.ts";
import { changefeedFromOptions } from "../lib/setup/changefeed.ts";
import type { KnownSinkConfig } from "../lib/sinks/kinds.ts";
import { DeployTimeValues } from "./deploy-time.ts";
import { Monitoring } from "./monitoring.ts";
import { functionCode, preflight } from "./package.ts";
import type { ChangefeedProps, TailraceProps } from "./props.ts";
import { allowSink } from "./sink-access.ts";
import { flushStream, privateBucket, sourceStream, stateTable } from "./storage.ts";
import { warnOfSurprises } from "./surprises.ts";
import { Worker } from "./worker.ts";

const MAX_BATCH_RECORDS = 10_000;
/** Each polls about once a second, and a shard allows five reads a second. */
const MAX_POLLING_CHANGEFEEDS = 3;
/** The most consumers that the flush stream can have. */
const MAX_CHANGEFEEDS = 20;
const DEFAULT_MAX_LAG = Duration.minutes(15);

/** One source stream, its log, and a function for each changefeed, with a dashboard and alarms. */
export class Tailrace extends Construct {
  /** Where the producer writes: `stream.grantWrite(producer)`. */
  readonly stream: IStream;
  /** Holds every column of every change, so keep it private. */
  readonly logBucket: IBucket;
  readonly stateTable: ITable;
  readonly ingestFunction: LambdaFunction;
  /** By changefeed. In a VPC, each has `connections`. */
  readonly deliverFunctions: Readonly<Record<string, LambdaFunction>>;
  readonly alarms: readonly Alarm[];
  readonly dashboard: Dashboard;

  private readonly props: TailraceProps;
  private readonly flushStream: IStream;
  private readonly deployment: string;
  private readonly values: DeployTimeValues;
  private lake: IBucket | undefined;

  constructor(scope: Construct, id: string, props: TailraceProps) {
    super(scope, id);
    const { encryptionKey: key, shards, streamRetention: retention } = props;
    if (props.stream && (shards ?? retention))
      refuse("Shards and retention are settings of a new stream. Remove them, since an existing stream is given.");
    this.props = props;
    this.values = new DeployTimeValues(() => {
      this.lake ??= privateBucket(this, "Lake", key);
      return this.lake.bucketName;
    });
    const config = this.checkedConfig();
    warnOfSurprises(this, props, config.source);

    const stack = Stack.of(this);
    this.deployment = `${stack.stackName}${this.node.path.slice(stack.node.path.length)}`;
    this.stream = props.stream ?? sourceStream(this, "Source", { shards, retention, key });
    this.logBucket = privateBucket(this, "Log", key);
    this.stateTable = stateTable(this, "State", key);
    this.flushStream = flushStream(this, "Flush");
    new Rule(this, "EveryMinute", {
      description: "Wakes Tailrace's changefeeds, also while the source is quiet.",
      schedule: Schedule.rate(Duration.minutes(1)),
      targets: [new KinesisStream(this.flushStream, { partitionKeyPath: "$.source" })],
    });

    this.ingestFunction = this.addIngest(config);
    const code = functionCode("deliver", config);
    const group = new Construct(this, "Deliver");
    const changefeeds = config.changefeeds.map((changefeed) => {
      const own = props.changefeeds[changefeed.id] as ChangefeedProps;
      const handler = this.addDeliver(group, changefeed, own, code);
      return { id: changefeed.id, handler, maxLag: own.maxLag ?? DEFAULT_MAX_LAG };
    });
    this.deliverFunctions = Object.fromEntries(changefeeds.map(({ id, handler }) => [id, handler]));

    const watched = { deployment: this.deployment, ingest: this.ingestFunction, changefeeds, topic: props.alarmTopic };
    ({ alarms: this.alarms, dashboard: this.dashboard } = new Monitoring(this, "Watch", watched));
    this.addLocator(config);
  }

  /** The bucket that `s3://{bucket}/` stands for, if any setting asks for it. */
  get lakeBucket(): IBucket | undefined {
    return this.lake;
  }

  private checkedConfig(): DeploymentConfig<KnownSinkConfig> {
    const warn = (message: string) => Annotations.of(this).addWarningV2("tailrace:configuration", message);
    const changefeeds = Object.entries(this.values.hide(this.sinksAndSettings())).map(([id, { sinkUri, settings }]) => {
      const log = { info() {}, warn: (message: string) => warn(`changefeeds.${id}: ${message}`) };
      return within(`changefeeds.${id}`, () => changefeedFromOptions(id, sinkUri, settings, log));
    });
    if (changefeeds.length === 0) refuse("Tailrace needs at least one changefeed.");
    if (changefeeds.length > MAX_CHANGEFEEDS)
      refuse(
        `Kinesis lets at most ${MAX_CHANGEFEEDS} changefeeds read one flush stream. Deploy a second Tailrace for the others.`,
      );
    const config = { source: within("source", () => sourceFromOptions(this.props.source ?? {})), changefeeds };
    preflight(config).forEach(warn);
    return config;
  }

  private sinksAndSettings() {
    const entries = Object.entries(this.props.changefeeds);
    return Object.fromEntries(entries.map(([id, { sinkUri, settings }]) => [id, { sinkUri, settings }]));
  }

  private addIngest({ source, changefeeds }: DeploymentConfig<KnownSinkConfig>): LambdaFunction {
    const worker = new Worker(this, "Ingest", {
      description: "Tailrace: decodes the source stream into the log.",
      code: functionCode("ingest", { source: { ...source, schemaSql: undefined }, changefeeds: [] }),
      memorySize: 1769,
      timeout: Duration.minutes(2),
      environment: this.environment(),
      keepLogs: this.props.functionLogRetention,
    });
    // Not `log/` alone: Lambda itself writes oversized records to this bucket under the function's role.
    this.allowState(worker, [], ["s3:GetObject", "s3:PutObject"]);

    // Every batch costs a PUT, so batches are as long as the most impatient changefeed would hardly notice.
    const soonestMs = Math.min(...changefeeds.map(({ flushIntervalMs }) => flushIntervalMs));
    worker.read(this.stream, this.props.enhancedFanOut ?? false, {
      startingPosition: StartingPosition.TRIM_HORIZON,
      batchSize: MAX_BATCH_RECORDS,
      maxBatchingWindow: wholeSeconds(soonestMs / 10),
      // One checkpoint for each shard is sound only with one batch at a time. Retries are unlimited by default.
      parallelizationFactor: 1,
      onFailure: { bind: () => ({ destination: this.logBucket.bucketArn }) },
    });
    return worker.handler;
  }

  private addDeliver(
    scope: Construct,
    changefeed: ChangefeedConfig<KnownSinkConfig>,
    own: ChangefeedProps,
    code: Code,
  ): LambdaFunction {
    const worker = new Worker(scope, changefeed.id, {
      description: `Tailrace: delivers changefeed ${changefeed.id}.`,
      code,
      memorySize: 3008,
      ephemeralStorageSize: Size.gibibytes(4),
      timeout: Duration.minutes(15),
      environment: { ...this.environment(), ...this.values.variables, [VARIABLES.changefeed]: changefeed.id },
      keepLogs: this.props.functionLogRetention,
      vpc: own.vpc,
      vpcSubnets: own.vpcSubnets,
      securityGroups: own.securityGroups && [...own.securityGroups],
    });
    this.allowState(worker, ["dynamodb:BatchWriteItem"], ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]);
    worker.allow(["kinesis:ListShards", "kinesis:GetShardIterator", "kinesis:GetRecords"], this.stream.streamArn);
    worker.allowKey(this.stream.encryptionKey, ["kms:Decrypt"]);
    for (const key of own.sinkKeys ?? []) worker.allowKey(key);
    within(`changefeeds.${changefeed.id}`, () =>
      allowSink(worker, changefeed, own, (text) => this.values.reveal(text)),
    );

    worker.read(this.flushStream, Object.keys(this.props.changefeeds).length > MAX_POLLING_CHANGEFEEDS, {
      // A notice carries no state, and the schedule sends another within a minute.
      startingPosition: StartingPosition.LATEST,
      retryAttempts: 1,
      batchSize: MAX_BATCH_RECORDS,
      maxBatchingWindow: wholeSeconds(changefeed.flushIntervalMs),
    });
    return worker.handler;
  }

  private allowState(worker: Worker, moreOnTable: string[], onLog: string[]): void {
    worker.allow(["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", ...moreOnTable], this.stateTable.tableArn);
    worker.allowObjects(this.logBucket.bucketArn, "", onLog);
    worker.allow(["kinesis:PutRecord"], this.flushStream.streamArn);
    worker.allowKey(this.props.encryptionKey);
  }

  private environment(): Record<string, string> {
    return {
      [VARIABLES.deployment]: this.deployment,
      [VARIABLES.table]: this.stateTable.tableName,
      [VARIABLES.logBucket]: this.logBucket.bucketName,
      [VARIABLES.sourceStream]: this.stream.streamArn,
      [VARIABLES.flushStream]: this.flushStream.streamName,
    };
  }

  private addLocator({ source: { format, dms } }: DeploymentConfig<KnownSinkConfig>): void {
    const locator: Locator = {
      format: LOCATOR_FORMAT,
      id: this.node.id,
      table: this.stateTable.tableName,
      logBucket: this.logBucket.bucketName,
      sourceStream: this.stream.streamArn,
      flushStream: this.flushStream.streamName,
      changefeeds: Object.keys(this.props.changefeeds),
      source: { format, dms },
    };
    new CfnOutput(this, LOCATOR_OUTPUT, {
      description: "How the tailrace command line finds this deployment.",
      value: Stack.of(this).toJsonString(locator),
    });
  }
}

/** Lambda wants a window of at least a second for batches of more than ten records. */
function wholeSeconds(ms: number): Duration {
  return Duration.seconds(Math.max(1, Math.round(ms / 1000)));
}
