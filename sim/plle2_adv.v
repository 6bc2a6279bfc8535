// A stand-in for the PLL: the pin's clock passes through, so a bench drives it at the design's rate.
// The dividers are checked in the FASM, not here.
module PLLE2_ADV (
  input CLKIN1, CLKINSEL, CLKFBIN, RST, PWRDWN,
  output CLKFBOUT, CLKOUT0, LOCKED
);
  parameter CLKIN1_PERIOD = 0, COMPENSATION = "", DIVCLK_DIVIDE = 1;
  parameter CLKFBOUT_MULT = 8, CLKFBOUT_PHASE = 0, CLKOUT0_DIVIDE = 1, CLKOUT0_PHASE = 0;
  reg [3:0] settling = 0;
  always @(posedge CLKIN1) settling <= RST || PWRDWN ? 0 : {settling[2:0], 1'b1};
  assign {CLKOUT0, CLKFBOUT, LOCKED} = {CLKIN1, CLKIN1, settling[3]};
endmodule
