@echo off
rem Runs the bundled Python, whatever other Python is installed. To add a plugin: python -m pip install NAME
setlocal
set PYTHONHOME=
set PYTHONPATH=
set PYTHONNOUSERSITE=1
set "PATH=%~dp0python;%~dp0python\Library\bin;%PATH%"
"%~dp0python\python.exe" %*
