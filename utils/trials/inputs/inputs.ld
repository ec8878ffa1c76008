/* As in glibc's libc.so. */
SEARCH_DIR(".") GROUP ( gnu.a AS_NEEDED ( library.so ) ) INPUT(-l:bsd.a)
SECTIONS { .extra : { *(.rodata.str*) } } INSERT AFTER .text;
VERSION { V1 { global: *; }; }
