function decoded(base64: string): Uint8Array<ArrayBuffer> {
  const { fromBase64 } = Uint8Array as { fromBase64?(text: string): Uint8Array<ArrayBuffer> };
  if (fromBase64) return fromBase64(base64);
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/** Each piece is inflated whole before the limit is checked, and can grow a thousandfold. */
const PIECE = 2 ** 16;

/** The text inside gzipped, base64-encoded data. Throws a RangeError past `limit` bytes. */
export async function inflate(base64: string, limit = Number.POSITIVE_INFINITY): Promise<string> {
  const packed = decoded(base64);
  let sent = 0;
  const pieces = new ReadableStream<BufferSource>({
    pull(stream) {
      if (sent < packed.length) stream.enqueue(packed.subarray(sent, sent + PIECE));
      else stream.close();
      sent += PIECE;
    },
  });
  const reader = pieces.pipeThrough(new DecompressionStream("gzip")).getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    size += chunk.value.length;
    if (size > limit) {
      await reader.cancel();
      throw new RangeError(`more than ${limit} bytes`);
    }
    chunks.push(chunk.value);
  }
  const whole = new Uint8Array(size);
  size = 0;
  for (const chunk of chunks) {
    whole.set(chunk, size);
    size += chunk.length;
  }
  return new TextDecoder().decode(whole);
}
