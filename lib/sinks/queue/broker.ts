export interface OutgoingMessage {
  readonly topic: string;
  readonly partition: number;
  readonly key: Buffer | undefined;
  readonly value: Buffer;
  /** The same for all messages that must stay in order, for a broker that keeps order by key. */
  readonly orderingKey: bigint;
}

/**
 * All that differs between queues. Each method throws a `Stop` for what cannot succeed; any other error means that
 * the broker is away, and the adapter is then closed and opened anew.
 */
export interface Broker {
  /** Creates the topic where the sink may. */
  partitionsOf(topic: string): Promise<number>;
  /**
   * Resolves once all are acknowledged, and their bytes may then be overwritten. Within a partition, none is stored
   * before those ahead of it.
   */
  send(messages: readonly OutgoingMessage[]): Promise<void>;
  close(): Promise<void>;
}
