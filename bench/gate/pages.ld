/* Moving code within a page can change its speed by 5%. So the kernels, the reference and the rest
   of the library each start on a page boundary, and growth in one does not shift the others. */
SECTIONS {
  .text.kernels ALIGN(4096) : { *libsimdrope.a:vector_kernels.*(.text .text.*) }
  .text.reference ALIGN(4096) : { *libsimdrope.a:reference.*(.text .text.*) }
  .text.simdrope ALIGN(4096) : { *libsimdrope.a:*(.text .text.*) }
} INSERT BEFORE .text;
