// Clocks the link one byte time, of argv[1] cycles, for each word read, and writes a word for each.
// A word is a byte, 0x100 if there is one, and 0x200 for a reset (in) or a damaged frame (out).
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "Vtop.h"

int main(int, char** argv) {
  Vtop top;
  const int cycles = atoi(argv[1]);
  uint16_t words[2048];
  for (long size; (size = read(0, words, sizeof words)) > 0;) {
    for (uint16_t* word = words; word < words + size / 2; word++) {
      uint16_t given = *word;
      *word = 0;
      for (int n = 0; n < cycles; n++) {
        top.rx_byte = given, top.rx_valid = n == 0 && given & 0x100, top.rst = given >> 9;
        top.tx_ready = n == 0, top.tick = n < 10;
        top.clk = 0, top.eval();
        if (top.tx_ready && top.tx_valid) *word |= 0x100 | top.tx_byte;
        if (top.damaged) *word |= 0x200;
        top.clk = 1, top.eval();
      }
    }
    if (write(1, words, size) != size) return 1;
  }
}
