// The little of Node's API that the reader uses, so that checking its types needs no package.

declare module "node:buffer" {
  export interface Buffer extends Uint8Array {
    toString(encoding?: "latin1"): string;
  }
  export const Buffer: {
    from(data: ArrayLike<number>): Buffer;
    from(text: string, encoding?: "base64"): Buffer;
    concat(chunks: readonly Uint8Array[]): Buffer;
  };
}

declare module "node:crypto" {
  interface Hash {
    update(data: Uint8Array): Hash;
    digest(encoding: "hex"): string;
  }
  export function createHash(algorithm: string): Hash;
}

declare module "node:util" {
  export class TextDecoder {
    constructor(encoding: string, options: { fatal: boolean; ignoreBOM: boolean });
    decode(data: Uint8Array): string;
  }
  export function promisify<A, B, Result>(
    call: (a: A, b: B, done: (error: Error | null, result: Result) => void) => void,
  ): (a: A, b: B) => Promise<Result>;
}

declare module "node:zlib" {
  import { Buffer } from "node:buffer";
  export function gunzip(
    data: Uint8Array,
    options: { maxOutputLength: number },
    done: (error: Error | null, result: Buffer) => void,
  ): void;
}
