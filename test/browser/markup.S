// Names that would run code, or add elements to the page, if they were taken for markup.
  .globl _start
_start:
  nop
"</script><img src=x onerror=document.title='broken'>":
  .zero 400
"<!--<script>":
  .zero 40
"&lt;already&gt;":
  .zero 40

  .section "<u>section", "a"
  .zero 100
