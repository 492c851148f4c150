@echo off
rem The command line. Without "call", the arguments are not expanded a second time.
"%~dp0python.cmd" -P -m calibrant %*
