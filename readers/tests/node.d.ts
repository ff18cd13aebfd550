// The little of Node's API that the reader and the writer use, so that checking its types needs no package.

declare module "node:buffer" {
  export interface Buffer extends Uint8Array {
    readUInt32LE(): number;
    toString(encoding?: "base64" | "hex" | "latin1"): string;
  }
  export const Buffer: {
    byteLength(text: string): number;
    from(data: ArrayLike<number>): Buffer;
    from(text: string, encoding?: "base64"): Buffer;
    concat(chunks: readonly Uint8Array[]): Buffer;
  };
}

declare module "node:crypto" {
  import { Buffer } from "node:buffer";
  interface Hash {
    update(data: Uint8Array): Hash;
    digest(encoding: "hex"): string;
  }
  export function createHash(algorithm: string): Hash;
  export function randomBytes(count: number): Buffer;
}

declare module "node:util" {
  export class TextDecoder {
    constructor(encoding: string, options: { fatal: boolean; ignoreBOM: boolean });
    decode(data: Uint8Array): string;
  }
  export function promisify<A, B, Result>(
    call: (a: A, b: B, done: (error: Error | null, result: Result) => void) => void,
  ): (a: A, b: B) => Promise<Result>;
  export const types: {
    isMap(value: unknown): value is Map<unknown, unknown>;
    isSet(value: unknown): value is Set<unknown>;
    isUint8Array(value: unknown): value is Uint8Array;
  };
}

declare module "node:zlib" {
  import { Buffer } from "node:buffer";
  export function gunzip(
    data: Uint8Array,
    options: { maxOutputLength: number },
    done: (error: Error | null, result: Buffer) => void,
  ): void;
  export function gzip(
    data: Uint8Array,
    options: { level: number },
    done: (error: Error | null, result: Buffer) => void,
  ): void;
}

// These are imported only when a client or an option needs them.
declare module "@aws-sdk/client-dynamodb";
declare module "@aws-sdk/client-s3";
declare module "@aws-sdk/lib-dynamodb";
