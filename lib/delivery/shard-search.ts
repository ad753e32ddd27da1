/** The search of one shard for the first record that is not in the log. An empty day takes hundreds of reads. */
import type { SegmentInfo } from "../log/log.ts";
import type { Peek, SearchStart, SourceStream } from "../stores/stores.ts";

/** A search by time starts this much early, since Kinesis's stamps are approximate and its clock is not ours. */
const CLOCK_MARGIN_MS = 10_000;

export class ShardSearch {
  readonly shard: string;
  /** Every record of the shard that arrived before this is in the log. */
  completeMs: number;
  /** What the last read found. */
  outcome: Peek["next"] = "further";
  private readonly stream: SourceStream;
  private readonly loggedMs: number;
  private start: SearchStart;

  /** `knownMs` is how far an earlier search found the shard complete. */
  constructor(stream: SourceStream, shard: string, head: SegmentInfo | undefined, knownMs: number) {
    this.stream = stream;
    this.shard = shard;
    this.loggedMs = head?.lastArrivalMs ?? 0;
    this.completeMs = Math.max(knownMs, this.loggedMs);
    const fromMs = knownMs - CLOCK_MARGIN_MS;
    this.start = { after: head?.lastSequence, emptyUntilMs: fromMs > this.loggedMs ? fromMs : undefined };
  }

  async read(nowMs: number): Promise<void> {
    const peek = await this.stream.peek(this.shard, this.start);
    this.outcome = peek.next;
    if (peek.next === "record") this.completeMs = Math.max(peek.arrivalMs, this.loggedMs);
    else if (peek.next === "further") {
      this.completeMs = Math.max(this.completeMs, nowMs - peek.behindMs);
      this.start = { ...this.start, iterator: peek.iterator };
    } else if (peek.next !== "unknown") this.completeMs = Number.POSITIVE_INFINITY;
  }
}
