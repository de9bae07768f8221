(** * Step 7: when two double-double scores settle an order, it is the true one *)

From KNN.floats Require Export DoubleDouble.

(** From [exact/sort.py]. Where it gives [None], the engine goes on to the tie-breaker. *)
Definition clear_gap (a b : sums) : option R :=
  let '(high, low, error) := a in
  let '(high', low', error') := b in
  let gap := fl (fl (high - high') + fl (low - low')) in
  let error_bound := fl (error + error') in
  if Rlt_dec (fl (error_bound + fl (LOW_PARTS_ERROR * fl (high + high')))) (Rabs gap) then Some gap
  else if Rlt_dec 0 error_bound then None
  else if Req_EM_T high high' then Some (fl (low - low')) else Some (fl (high - high')).

Lemma same_sign a b g : Rabs (g - (a - b)) < Rabs g \/ g = a - b -> Rcompare g 0 = Rcompare a b.
Proof. intros H. destruct (Rcompare_spec g 0), (Rcompare_spec a b); try easy; exfalso; by_cases. Qed.

Lemma difference_sign a b : Holds Double a -> Holds Double b -> Rcompare (fl (a - b)) 0 = Rcompare a b.
Proof.
  intros Ha Hb. assert (H := rnd_relative_to_result Double (a - b) ltac:(auto with floats)).
  apply same_sign. numerals. by_cases.
Qed.

Lemma estimate_parts s high low error : 0 <= s -> Estimates s (high, low, error) ->
  Holds Double high /\ 0 <= error /\ Rabs high <= high + 2 * error /\
  Rabs low <= 1.01 * ROUNDOFF * Rabs high.
Proof.
  intros Hs (Hlow & _ & E & Herror%Rabs_le_inv).
  assert (Hhigh : Holds Double high) by (rewrite E; apply rnd_holds).
  assert (H := lost_small (high + low) ltac:(auto with floats)). unfold lost in H. rewrite <- E in H.
  replace (high + low - high) with low in H by ring. clear E.
  repeat split; try easy; constants; by_cases.
Qed.

(** A gap that [clear_gap] returns has the sign of the true difference, and is 0 only for a tie. *)
Theorem clear_gap_sound : forall s s' a b gap, 0 <= s -> 0 <= s' ->
  Estimates s a -> Estimates s' b -> clear_gap a b = Some gap -> Rcompare gap 0 = Rcompare s s'.
Proof.
  intros s s' [[h l] e] [[h' l'] e'] gap Hs Hs' Ha Hb.
  destruct (estimate_parts _ _ _ _ Hs Ha) as (Hh & He & Hsign & Hsmall).
  destruct (estimate_parts _ _ _ _ Hs' Hb) as (Hh' & He' & Hsign' & Hsmall').
  destruct Ha as (Hl & ? & E & Herror%Rabs_le_inv), Hb as (Hl' & ? & E' & Herror'%Rabs_le_inv).
  destruct (close_rnd Double (e + e')) as (_ & _ & Hbound & _); [auto with floats | lra |].
  unfold clear_gap. destruct Rlt_dec as [Hclear | _]; [| destruct Rlt_dec; [easy |]].
  - (* The computed gap exceeds all the errors together. *)
    intros [= <-]. apply same_sign. left. clear E E'.
    set (G := fl (fl (h - h') + fl (l - l'))) in *. set (T := fl (LOW_PARTS_ERROR * _)) in *.
    assert (Hgap : fl (e + e') + T + two (-1074) <= Rabs G).
    { rewrite <- (rnd_exact Double (Rabs G)) in Hclear by (subst G; auto with floats).
      apply rounded_lt in Hclear.
      destruct (multiple_not_tiny (lowest Double) (Rabs G - (fl (e + e') + T))) as [? | Hstep];
        [subst G T; auto 6 with floats | lra | rewrite Rabs_pos_eq in Hstep; cbn [lowest] in *; lra]. }
    clear Hclear.
    assert (Hhighs := rnd_relative_to_result Double (h - h') ltac:(auto with floats)).
    assert (Hlows := rnd_relative Double (l - l') ltac:(auto with floats)).
    assert (HG := rnd_relative_to_result Double (fl (h - h') + fl (l - l')) ltac:(auto with floats)).
    assert (Hsum := rnd_relative Double (h + h') ltac:(auto with floats)).
    pose proof (rnd_error Double (LOW_PARTS_ERROR * fl (h + h'))) as HT. fold G in HG. fold T in HT.
    rewrite Rabs_mult, (Rabs_pos_eq LOW_PARTS_ERROR) in HT by apply bpow_ge_0.
    apply near_bounds in Hlows, HG, Hsum. apply Rabs_le_inv in Hhighs, HT.
    assert (Rabs (l - l') <= Rabs l + Rabs l') by (clear; by_cases).
    assert (Rabs (fl (h - h')) <= Rabs (fl (h - h') + fl (l - l')) + Rabs (fl (l - l'))) by (clear; by_cases).
    pose proof (Rabs_triang h h'). pose proof (Rabs_pos h). pose proof (Rabs_pos h').
    apply Rabs_def1; clearbody G T; constants; lra.
  - (* Both scores are exact, and each high part is its score rounded. *)
    assert (s = h + l /\ s' = h' + l') as [Es Es'] by (numerals; lra).
    rewrite <- Es in E. rewrite <- Es' in E'. pose proof (rounded_lt s s') as Hlt.
    pose proof (rounded_lt s' s) as Hgt. rewrite <- E, <- E' in Hlt, Hgt. clear - Hh Hh' Hl Hl' Es Es' Hlt Hgt.
    destruct Req_EM_T; intros [= <-]; rewrite difference_sign by easy;
      do 2 case Rcompare_spec; easy || lra.
Qed.
