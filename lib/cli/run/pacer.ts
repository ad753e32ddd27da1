/**
 * Delivers a log while it is being filled. Until the last call it takes only full rounds: a remainder would make small
 * files, and where a round ends, which decides what is late, would depend on how fast the sink is.
 */
import pLimit from "p-limit";
import type { Delivery } from "../../delivery/deliver.ts";

export interface Paced {
  readonly maxRoundBytes: number;
  /** Every record that arrived before this is in the log. */
  completeMs(): number;
  /** Goes on while `holdsFullRound` says so, and without it to the end. */
  deliver(completeMs: number, holdsFullRound?: () => boolean): Promise<Delivery>;
  endsRun(delivery: Delivery): boolean;
}

export class Pacer {
  private readonly paced: Paced;
  /** Captures run side by side, and a deliverer takes one call at a time. */
  private readonly inTurn = pLimit(1);
  private loggedBytes = 0;
  /** The log as it stood when its writer last paused. */
  private offered = { bytes: 0, completeMs: 0 };
  private takenBytes = 0;
  private roundBytes: number;
  private isPumping = false;
  /** Settles once the full rounds so far are published, with a delivery if one has ended the run. */
  private ending: Promise<Delivery | undefined> = Promise.resolve(undefined);
  private onProgress: (() => void)[] = [];

  constructor(paced: Paced) {
    this.paced = paced;
    this.roundBytes = paced.maxRoundBytes;
  }

  logged(bytes: number): void {
    this.loggedBytes += bytes;
  }

  /** The next round reads as much as this one has left held, if that is more than its limit. */
  committed(heldBytes: number): void {
    this.takenBytes += this.roundBytes;
    this.roundBytes = Math.max(this.paced.maxRoundBytes, heldBytes);
    this.tellOfProgress();
  }

  /**
   * Returns once no more than `roundsAhead` full rounds wait to be committed, or without that once all are published.
   * A delivery that it gives has ended the run, now or since the last call.
   */
  async offer(roundsAhead?: number): Promise<Delivery | undefined> {
    if (!this.isPumping && (await this.ending)) return this.ending;
    this.offered = { bytes: this.loggedBytes, completeMs: this.paced.completeMs() };
    if (!this.isPumping && this.holds(1, this.offered.bytes)) this.startPump();
    while (this.isPumping && (roundsAhead === undefined || this.holds(roundsAhead + 1, this.offered.bytes)))
      await new Promise<void>((resolve) => this.onProgress.push(resolve));
    return this.isPumping ? undefined : this.ending;
  }

  deliverAll(): Promise<Delivery> {
    const [earlier, bytes] = [this.ending, this.loggedBytes];
    // The pump ends with its present call, since the rounds of one call are built while others are published.
    this.offered = { ...this.offered, bytes: 0 };
    return this.inTurn(async () => {
      const delivery = (await earlier) ?? (await this.paced.deliver(this.paced.completeMs()));
      this.takenBytes = bytes;
      return delivery;
    });
  }

  async settled(): Promise<void> {
    this.offered = { ...this.offered, bytes: 0 };
    await Promise.allSettled([this.ending]);
  }

  private startPump(): void {
    const earlier = this.ending;
    this.isPumping = true;
    this.ending = this.inTurn(async () => {
      try {
        return (await earlier) ?? (await this.pump());
      } finally {
        this.isPumping = false;
        this.tellOfProgress();
      }
    });
    // A failure surfaces with the next call.
    this.ending.catch(() => {});
  }

  private async pump(): Promise<Delivery | undefined> {
    while (this.holds(1, this.offered.bytes)) {
      const [{ bytes, completeMs }, takenBefore] = [this.offered, this.takenBytes];
      const delivery = await this.paced.deliver(completeMs, () => this.holds(1, bytes));
      if (this.paced.endsRun(delivery)) return delivery;
      if (this.takenBytes === takenBefore) this.takenBytes += this.roundBytes;
    }
    return undefined;
  }

  private holds(rounds: number, bytes: number): boolean {
    return bytes - this.takenBytes >= rounds * this.roundBytes;
  }

  private tellOfProgress(): void {
    for (const resolve of this.onProgress.splice(0)) resolve();
  }
}
