export const check = () => [];
