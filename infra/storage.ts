/** The resources that hold data. They outlive the stack, and no setting is part of their names or keys. */
import { type Duration, RemovalPolicy, Validations } from "aws-cdk-lib";
import { AttributeType, BillingMode, Table, TableEncryption } from "aws-cdk-lib/aws-dynamodb";
import { Stream, StreamEncryption, StreamMode } from "aws-cdk-lib/aws-kinesis";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { BlockPublicAccess, Bucket, BucketEncryption } from "aws-cdk-lib/aws-s3";
import type { Construct } from "constructs";

/** Kept on destroy and on replacement, but not left behind by a first deployment that rolls back. */
const KEEP = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

export function privateBucket(scope: Construct, id: string, key: IKey | undefined): Bucket {
  const bucket = new Bucket(scope, id, {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    ...(key ? { encryptionKey: key, bucketKeyEnabled: true } : { encryption: BucketEncryption.S3_MANAGED }),
    removalPolicy: KEEP,
  });
  Validations.of(bucket).acknowledge({
    id: "AwsSolutions-S1",
    reason:
      "Access logs need a bucket of the account's choice and add a line for every segment. Use CloudTrail data events where an audit trail is required.",
  });
  return bucket;
}

export function stateTable(scope: Construct, id: string, key: IKey | undefined): Table {
  return new Table(scope, id, {
    partitionKey: { name: "pk", type: AttributeType.STRING },
    sortKey: { name: "sk", type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    ...(key ? { encryptionKey: key } : { encryption: TableEncryption.AWS_MANAGED }),
    removalPolicy: KEEP,
  });
}

export function sourceStream(
  scope: Construct,
  id: string,
  { shards, retention, key }: { shards?: number | "on-demand"; retention?: Duration; key?: IKey },
): Stream {
  // A default of one shard would shrink a stream that is deployed already, and its producer would be throttled.
  const shardCount = shards === "on-demand" ? undefined : shards;
  const stream = new Stream(scope, id, {
    streamMode: shardCount ? StreamMode.PROVISIONED : StreamMode.ON_DEMAND,
    shardCount,
    retentionPeriod: retention,
    ...(key ? { encryptionKey: key } : { encryption: StreamEncryption.MANAGED }),
    removalPolicy: KEEP,
  });
  if (!key) acknowledgeManagedKey(stream, "No key was given. Set encryptionKey to use one of your own.");
  return stream;
}

/** Its notices carry nothing, so it alone goes with the stack. */
export function flushStream(scope: Construct, id: string): Stream {
  const stream = new Stream(scope, id, {
    shardCount: 1,
    encryption: StreamEncryption.MANAGED,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  acknowledgeManagedKey(stream, "The notices on this stream are empty.");
  return stream;
}

function acknowledgeManagedKey(stream: Stream, reason: string): void {
  Validations.of(stream).acknowledge({ id: "AwsSolutions-KDS3", reason });
}
