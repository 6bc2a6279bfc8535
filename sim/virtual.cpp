// Clocks boxgate_top, with its UART pins on standard input and output. CYCLES is a bit's length.
#include <poll.h>
#include <unistd.h>

#include "Vtop.h"

// With its `working` LED out, the design has sent all that it will within this many quiet cycles.
constexpr long GRACE = 4096;

int main() {
  Vtop top;
  unsigned char in[64], out[4096];
  long in_size = 0, in_at = 0, out_size = 0, quiet = 0;
  int heard = -1;  // cycles since a start bit from the design, or -1
  unsigned byte = 0;

  auto bit = [&](bool level) {
    top.uart_rx = level;
    for (int n = 0; n < CYCLES; n++) {
      top.clk = 0, top.eval();
      top.clk = 1, top.eval();
      quiet = level && top.uart_tx && !(top.led & 8) ? quiet + 1 : 0;
      if (heard < 0 && top.uart_tx) continue;
      if (++heard % CYCLES == 0) byte = byte >> 1 | top.uart_tx << 8;
      if (heard == 9 * CYCLES) out[out_size++] = byte, heard = -1;
    }
  };

  for (int n = 0; n < 64; n++) bit(1);  // the PLL locks
  for (;;) {
    for (int slot = 0; slot < 16; slot++) {
      // Two stop bits: a bit this short leaves the receiver no time to turn round in one.
      unsigned bits = in_at < in_size ? 0x600 | in[in_at++] << 1 : 0x7FF;
      for (int n = 0; n < 11; n++) bit(bits >> n & 1);
    }
    // As on a real line, what nobody reads is lost.
    if (out_size) (void)!write(1, out, out_size), out_size = 0;
    if (in_at < in_size) continue;
    pollfd line = {0, POLLIN, 0};
    if (poll(&line, 1, quiet > GRACE ? -1 : 0) <= 0) continue;
    in_at = 0, in_size = read(0, in, sizeof in);
    if (in_size <= 0) return 0;  // the terminal has gone
  }
}
