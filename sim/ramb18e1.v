// The 18-kbit block RAM, which Yosys's cells_sim.v only declares. Port A's clock serves both ports,
// as our designs have only one. What the device leaves undefined reads as X.
module RAMB18E1 (
  input CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, REGCEAREGCE, REGCEB,
  input RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB,
  input [13:0] ADDRARDADDR, ADDRBWRADDR,
  input [15:0] DIADI, DIBDI,
  input [1:0] DIPADIP, DIPBDIP, WEA,
  input [3:0] WEBWE,
  output [15:0] DOADO, DOBDO,
  output [1:0] DOPADOP, DOPBDOP
);
  parameter RAM_MODE = "TDP", WRITE_MODE_A = "WRITE_FIRST", WRITE_MODE_B = "WRITE_FIRST";
  parameter integer READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0;
  parameter integer DOA_REG = 0, DOB_REG = 0;
  parameter [17:0] INIT_A = 0, INIT_B = 0, SRVAL_A = 0, SRVAL_B = 0;
  parameter [255:0] INIT_00 = 0, INIT_01 = 0, INIT_02 = 0, INIT_03 = 0, INIT_04 = 0, INIT_05 = 0,
    INIT_06 = 0, INIT_07 = 0, INIT_08 = 0, INIT_09 = 0, INIT_0A = 0, INIT_0B = 0, INIT_0C = 0,
    INIT_0D = 0, INIT_0E = 0, INIT_0F = 0, INIT_10 = 0, INIT_11 = 0, INIT_12 = 0, INIT_13 = 0,
    INIT_14 = 0, INIT_15 = 0, INIT_16 = 0, INIT_17 = 0, INIT_18 = 0, INIT_19 = 0, INIT_1A = 0,
    INIT_1B = 0, INIT_1C = 0, INIT_1D = 0, INIT_1E = 0, INIT_1F = 0, INIT_20 = 0, INIT_21 = 0,
    INIT_22 = 0, INIT_23 = 0, INIT_24 = 0, INIT_25 = 0, INIT_26 = 0, INIT_27 = 0, INIT_28 = 0,
    INIT_29 = 0, INIT_2A = 0, INIT_2B = 0, INIT_2C = 0, INIT_2D = 0, INIT_2E = 0, INIT_2F = 0,
    INIT_30 = 0, INIT_31 = 0, INIT_32 = 0, INIT_33 = 0, INIT_34 = 0, INIT_35 = 0, INIT_36 = 0,
    INIT_37 = 0, INIT_38 = 0, INIT_39 = 0, INIT_3A = 0, INIT_3B = 0, INIT_3C = 0, INIT_3D = 0,
    INIT_3E = 0, INIT_3F = 0, INITP_00 = 0, INITP_01 = 0, INITP_02 = 0, INITP_03 = 0, INITP_04 = 0,
    INITP_05 = 0, INITP_06 = 0, INITP_07 = 0;
  localparam [16383:0] DATA = {INIT_3F, INIT_3E, INIT_3D, INIT_3C, INIT_3B, INIT_3A, INIT_39,
    INIT_38, INIT_37, INIT_36, INIT_35, INIT_34, INIT_33, INIT_32, INIT_31, INIT_30, INIT_2F,
    INIT_2E, INIT_2D, INIT_2C, INIT_2B, INIT_2A, INIT_29, INIT_28, INIT_27, INIT_26, INIT_25,
    INIT_24, INIT_23, INIT_22, INIT_21, INIT_20, INIT_1F, INIT_1E, INIT_1D, INIT_1C, INIT_1B,
    INIT_1A, INIT_19, INIT_18, INIT_17, INIT_16, INIT_15, INIT_14, INIT_13, INIT_12, INIT_11,
    INIT_10, INIT_0F, INIT_0E, INIT_0D, INIT_0C, INIT_0B, INIT_0A, INIT_09, INIT_08, INIT_07,
    INIT_06, INIT_05, INIT_04, INIT_03, INIT_02, INIT_01, INIT_00};
  localparam [2047:0] PARITY = {INITP_07, INITP_06, INITP_05, INITP_04, INITP_03, INITP_02,
    INITP_01, INITP_00};
  localparam SDP = RAM_MODE == "SDP";

  // A word is 4 parity bits above 32 data bits. A narrower port reaches a part of one.
  reg [35:0] words [0:511];
  reg [16383:0] data_left;
  reg [2047:0] parity_left;
  integer n;
  initial begin
    data_left = DATA;
    parity_left = PARITY;
    for (n = 0; n < 512; n = n + 1) words[n] = {parity_left[4*n +: 4], data_left[32*n +: 32]};
  end

  function [4:0] offset(input integer width, input [13:0] address);
    offset = address[4:0] & ~(width - width / 9 - 1);
  endfunction

  // A port's value, moved to its place in the word.
  function [35:0] placed(input integer width, input [13:0] address, input [35:0] value);
    begin
      placed[31:0] = (value[31:0] & ~(~32'd0 << (width - width / 9))) << offset(width, address);
      placed[35:32] = (value[35:32] & ~(~4'd0 << (width / 9))) << (offset(width, address) / 8);
    end
  endfunction

  function [35:0] picked(input integer width, input [13:0] address, input [35:0] word);
    picked = {word[35:32] >> (offset(width, address) / 8), word[31:0] >> offset(width, address)};
  endfunction

  function [35:0] bytes(input [3:0] enable);
    bytes = {enable, {8{enable[3]}}, {8{enable[2]}}, {8{enable[1]}}, {8{enable[0]}}};
  endfunction

  function [35:0] joined(input [17:0] high, input [17:0] low);
    joined = {high[17:16], low[17:16], high[15:0], low[15:0]};
  endfunction

  wire [17:0] in_a = {DIPADIP, DIADI}, in_b = {DIPBDIP, DIBDI};
  wire [35:0] new_a = placed(WRITE_WIDTH_A, ADDRARDADDR, joined(0, in_a));
  wire [35:0] new_b = placed(WRITE_WIDTH_B, ADDRBWRADDR,
                             WRITE_WIDTH_B == 36 ? joined(in_b, in_a) : joined(0, in_b));
  wire [35:0] mask_a = SDP || !WRITE_WIDTH_A || !ENARDEN ? 0
                     : placed(WRITE_WIDTH_A, ADDRARDADDR, bytes(WEA));
  wire [35:0] mask_b = !WRITE_WIDTH_B || !ENBWREN ? 0
                     : placed(WRITE_WIDTH_B, ADDRBWRADDR, bytes(WEBWE));
  wire [8:0] at_a = ADDRARDADDR[13:5], at_b = ADDRBWRADDR[13:5];

  function [35:0] merged(input [35:0] word, input [35:0] mask, input [35:0] value);
    merged = word & ~mask | value & mask;
  endfunction

  reg [35:0] out_a = joined(INIT_B, INIT_A), out_b = joined(0, INIT_B), word;
  always @(posedge CLKARDCLK) begin
    // Bits that the other port is writing are undefined, unless that port reads first.
    if (ENARDEN && READ_WIDTH_A) begin
      word = words[at_a];
      if (mask_b && at_a == at_b && WRITE_MODE_B != "READ_FIRST") word = merged(word, mask_b, 'bx);
      if (mask_a && WRITE_MODE_A == "WRITE_FIRST") word = merged(word, mask_a, new_a);
      if (RSTRAMARSTRAM) out_a <= joined(SRVAL_B, SRVAL_A);
      else if (!mask_a || WRITE_MODE_A != "NO_CHANGE")
        out_a <= picked(READ_WIDTH_A, ADDRARDADDR, word);
    end
    if (ENBWREN && READ_WIDTH_B && !SDP) begin
      word = words[at_b];
      if (mask_a && at_a == at_b && WRITE_MODE_A != "READ_FIRST") word = merged(word, mask_a, 'bx);
      if (mask_b && WRITE_MODE_B == "WRITE_FIRST") word = merged(word, mask_b, new_b);
      if (RSTRAMB) out_b <= joined(0, SRVAL_B);
      else if (!mask_b || WRITE_MODE_B != "NO_CHANGE")
        out_b <= picked(READ_WIDTH_B, ADDRBWRADDR, word);
    end
    if (mask_a) words[at_a] = merged(words[at_a], mask_a, new_a);
    if (mask_b) words[at_b] = merged(words[at_b], mask_b, new_b);
  end

  // The output registers are reported dead in the open flow, so a design that uses them reads X.
  assign {DOPADOP, DOADO} = DOA_REG ? 'bx : {out_a[33:32], out_a[15:0]};
  assign {DOPBDOP, DOBDO} = DOB_REG ? 'bx : SDP ? {out_a[35:34], out_a[31:16]}
                                                : {out_b[33:32], out_b[15:0]};
endmodule
