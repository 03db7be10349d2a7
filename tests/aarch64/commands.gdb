# All that depends on the processor: registers, unwinding, disassembly, calls and results.
break scaled if x == 3
continue
backtrace
delete
disassemble
print scaled(5, 0.25)
finish
print t
continue
