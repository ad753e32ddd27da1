/** The part of Node's global that is needed here, whose types come only with the DOM's. */
declare const WebAssembly: {
  Module: new (binary: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { memory: { buffer: ArrayBuffer } } };
};

export interface WasmGlobal {
  readonly value: number;
}

/** For a module whose memory never grows. */
export function instantiate<Exports>(base64: string, imports = {}): { exports: Exports; memory: ArrayBuffer } {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(base64, "base64")), imports);
  return { exports: exports as Exports, memory: exports.memory.buffer };
}
