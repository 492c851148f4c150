@echo off
rem Opens the app. The workspace is not in Documents, because that folder is often synchronised.
title calibrant
echo Starting calibrant. The first start can take a minute.
call "%~dp0calibrant.cmd" app "%USERPROFILE%\calibrant-workspace" %*
if errorlevel 1 pause
